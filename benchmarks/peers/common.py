"""What the two peers share. They answer the same two requests as Inquest, so one client drives all three."""

import os
import sys

import aiohttp
import orjson
import uvicorn
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

STAGE_URL = os.environ["STAGE_URL"]
SYSTEM_PROMPT = "You investigate incidents. Read before you change anything."


class Question(BaseModel):
    ask: str


class Decision(BaseModel):
    tool_call_id: str
    approved: bool


class Decisions(BaseModel):
    tool_decisions: list[Decision]


def new_session():
    return aiohttp.ClientSession(STAGE_URL, connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)


async def call_tool(session, name, arguments):
    async with (
        session.get("/read", params=arguments) if name == "read" else session.post("/write", json=arguments) as r
    ):
        return await r.text()


def event(name, **data):
    return b"event: %b\ndata: %b\n\n" % (name.encode(), orjson.dumps(data))


def stream(events):
    return StreamingResponse(events, media_type="text/event-stream")


def serve(app):
    @app.get("/readyz")
    async def ready():
        return {}

    uvicorn.run(app, port=int(sys.argv[1]), loop="uvloop", http="httptools", access_log=False, log_level="warning")
