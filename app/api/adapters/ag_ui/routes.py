"""AG-UI's route."""

from fastapi import APIRouter, Response

from app.api.adapters.ag_ui.requests import RunInput
from app.api.adapters.chat_ui.replying import stream
from app.api.adapters.chat_ui.thread import Thread
from app.api.replies import FOREIGN_STREAM, CurrentReplier, Replier
from app.slow_imports import load_module

router = APIRouter(prefix="/v1/ag-ui", tags=["chat UIs"])


@router.post("", response_class=Response, responses=FOREIGN_STREAM)
async def run_agent(body: RunInput, replier: CurrentReplier) -> Response:
    """One run of AG-UI 1.0. `threadId` is the conversation's key. A repeat starts and runs nothing."""
    return await reply(replier, body, is_early_client=False)


async def reply(replier: Replier, body: RunInput, *, is_early_client: bool) -> Response:
    """An early client is from before 1.0. It knows no interrupts, refuses newer events, and answers no tool."""
    request = body.as_request(tools_only_tell=is_early_client)
    # The protocol's library is slow to import.
    module = await load_module("app.api.adapters.ag_ui.writer")
    replier.take_stream_slot()
    states = await Thread(replier, request).act()
    return stream(replier, states, request.held, module.RunWriter(body, is_early_client=is_early_client))
