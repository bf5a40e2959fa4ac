"""The route `/mcp`. It passes the guards like any other, and loads the MCP SDK when it is first used."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app.api.replies import CurrentReplier
from app.domain.errors import InvalidRequest
from app.slow_imports import load_module

router = APIRouter(tags=["MCP"])

_JSON_RPC = {"application/json": {"schema": {"type": "object"}}}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The result, alone or after progress", "content": {**_JSON_RPC, "text/event-stream": {}}},
    202: {"description": "A notification was accepted"},
    400: {"description": "A JSON-RPC error", "content": _JSON_RPC},
    404: {"description": "A JSON-RPC error: no such method", "content": _JSON_RPC},
}


@router.post(
    "/mcp",
    response_class=Response,
    responses=_REPLIES,
    openapi_extra={"requestBody": {"required": True, "content": _JSON_RPC}},
)
async def serve_mcp(request: Request, replier: CurrentReplier) -> Response:
    """One message of MCP's Streamable HTTP transport. There are no sessions, so any replica takes any message."""
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise InvalidRequest("Send the body as JSON, with Content-Type: application/json")
    # Read here, so that a body past the limits gets the same problem as on any route.
    body = await request.body()
    # The SDK takes about a second to import.
    server = await load_module("app.api.adapters.mcp.server")
    response: Response = server.SdkResponse(replier, body)
    return response
