"""The routes for whoever runs the service: probes, metrics and the OpenAPI schema."""

import asyncio

from fastapi import APIRouter, Request, Response

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns
from app.api.openapi import describe
from app.domain.errors import Unavailable
from app.domain.json_types import Json
from app.telemetry import metrics

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness(request: Request) -> dict[str, str]:
    if not request.app.state.is_healthy():
        raise Unavailable("A background task has died; restart this replica")
    return {"status": "ok"}


@router.get("/readyz")
async def readiness(request: Request, turns: CurrentTurns) -> dict[str, str]:
    await turns.check_ready()
    return await liveness(request)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus_metrics(_: CurrentCaller, turns: CurrentTurns) -> Response:
    open_turns = await turns.count_open()
    return Response(await asyncio.to_thread(metrics.render, open_turns), media_type=metrics.CONTENT_TYPE)


@router.get("/openapi.json")
async def openapi_schema(_: CurrentCaller, request: Request) -> Json:
    return await asyncio.to_thread(describe, request.app)
