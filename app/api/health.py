import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentDatabase, CurrentTurns
from app.api.openapi import describe
from app.domain.errors import Unavailable
from app.domain.json_types import Json
from app.store.database import DatabaseUnavailable
from app.store.turns import count_open
from app.telemetry import metrics

router = APIRouter(tags=["operations"])

_READY_SECONDS = 3


@router.get("/healthz")
async def liveness(turns: CurrentTurns) -> dict[str, str]:
    if not turns.healthy:
        raise Unavailable("A background task has died; restart this replica")
    return {"status": "ok"}


@router.get("/readyz")
async def readiness(turns: CurrentTurns) -> dict[str, str]:
    if turns.runtime.draining:
        raise Unavailable("This replica is stopping")
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await turns.runtime.database.fetch("SELECT")
    except TimeoutError:
        raise DatabaseUnavailable("The database does not answer") from None
    return await liveness(turns)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus_metrics(_: CurrentCaller, database: CurrentDatabase) -> Response:
    open_turns = None
    with suppress(DatabaseUnavailable):
        open_turns = await count_open(database)
    return Response(await asyncio.to_thread(metrics.render, open_turns), media_type=metrics.CONTENT_TYPE)


@router.get("/openapi.json")
async def openapi_schema(_: CurrentCaller, request: Request) -> Json:
    return describe(request.app)
