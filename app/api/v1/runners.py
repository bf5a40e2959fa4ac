"""The routes that list runners, and that runners dial out to."""

from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns, Page, PageWindow, page_from
from app.domain.callers import Caller
from app.domain.errors import InvalidRequest
from app.domain.json_types import Json
from app.runners.messages import Answer, Dispatch, FilePart, Poll
from app.tools.arguments import shape_fault
from app.turns.runners import RunnerView

router = APIRouter(prefix="/v1/runners", tags=["runners"])


async def _runner(caller: CurrentCaller) -> Caller:
    """Before the body is checked."""
    caller.require("runner", "Acting as a runner")
    return caller


CurrentRunner = Annotated[Caller, Depends(_runner)]


@router.get("", response_model=Page[RunnerView])
async def list_runners(caller: CurrentCaller, turns: CurrentTurns, window: PageWindow) -> Json:
    return page_from(await turns.runners.all(caller), window)


@router.post("/poll")
async def poll_for_orders(body: Poll, caller: CurrentRunner, turns: CurrentTurns) -> Dispatch:
    """For `inquest runner`. It answers once there is something to do, or after a few seconds."""
    if body.offer and (fault := shape_fault(body.offer.model_dump())):
        raise InvalidRequest(f"offer: {fault}")
    return await turns.runners.poll(caller, body)


@router.post("/orders/{order_id}/answer", status_code=204)
async def answer_order(order_id: UUID, body: Answer, caller: CurrentRunner, turns: CurrentTurns) -> None:
    """For `inquest runner`. A repeat changes nothing."""
    await turns.runners.answer(caller, order_id, body)


@router.post("/orders/{order_id}/parts", status_code=204)
async def add_file_part(order_id: UUID, body: FilePart, caller: CurrentRunner, turns: CurrentTurns) -> None:
    """For `inquest runner`: a part of a result's files, ahead of the answer."""
    await turns.runners.take_file_part(caller, order_id, body)
