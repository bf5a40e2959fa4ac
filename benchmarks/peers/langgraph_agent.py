"""LangChain's agent with its approval middleware and LangGraph's Postgres checkpointer, behind FastAPI.

It is set up for speed: one compiled graph, async tools, kept connections, prepared statements and no tracing.
"""

import os
import uuid
from contextlib import asynccontextmanager

from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.peers.common import (
    STAGE_URL,
    SYSTEM_PROMPT,
    Decisions,
    Question,
    call_tool,
    event,
    new_session,
    serve,
    stream,
)
from benchmarks.wires import WIRES


@tool
async def read(key: str, part: int, size: int) -> str:
    """Read a part of the log"""
    return await call_tool(app.state.session, "read", {"key": key, "part": part, "size": size})


@tool
async def write(key: str) -> str:
    """Restart the service"""
    return await call_tool(app.state.session, "write", {"key": key})


def _model(wire):
    """Imports only the package that it needs, so that the others count in neither memory nor start-up."""
    name, key = WIRES[wire].model.rpartition("/")[2], "unused"
    if wire == "anthropic":
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model=name, base_url=STAGE_URL, api_key=key, max_tokens=4_000)
    if wire == "gemini":
        from langchain_google_genai import ChatGoogleGenerativeAI

        return ChatGoogleGenerativeAI(model=name, base_url=STAGE_URL, api_key=key)
    from langchain_openai import ChatOpenAI

    options = {"use_responses_api": True, "store": False} if wire == "responses" else {"stream_usage": True}
    return ChatOpenAI(model=name, base_url=f"{STAGE_URL}/v1", api_key=key, **options)


@asynccontextmanager
async def _lifespan(app):
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool = AsyncConnectionPool(os.environ["DATABASE_URL"], min_size=2, max_size=10, kwargs=settings, open=False)
    async with pool, new_session() as app.state.session:
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        app.state.agent = create_agent(
            _model(os.environ["WIRE"]),
            [read, write],
            system_prompt=SYSTEM_PROMPT,
            middleware=[HumanInTheLoopMiddleware({"write": True}, interrupt_mode="batched")],
            checkpointer=checkpointer,
        )
        yield


app = FastAPI(lifespan=_lifespan)


@app.post("/v1/turns")
async def start(question: Question):
    async def events():
        turn_id = uuid.uuid4().hex
        yield event("turn_started", turn_id=turn_id)
        async for sent in _advance(turn_id, {"messages": [{"role": "user", "content": question.ask}]}):
            yield sent

    return stream(events())


@app.post("/v1/turns/{turn_id}/decisions")
async def decide(turn_id: str, body: Decisions):
    decisions = [{"type": "approve" if decision.approved else "reject"} for decision in body.tool_decisions]
    return stream(_advance(turn_id, Command(resume={"decisions": decisions})))


async def _advance(turn_id, given):
    config, last, paused = {"configurable": {"thread_id": turn_id}}, None, False
    async for mode, item in app.state.agent.astream(
        given, config, stream_mode=["messages", "updates"], durability="sync"
    ):
        if mode == "messages":
            if isinstance(item[0], AIMessageChunk) and (text := item[0].text):
                yield event("ai_message_delta", content=str(text))
        elif "model" in item:
            last = item["model"]["messages"][-1]
            for call in last.tool_calls:
                yield event("start_tool_calling", id=call["id"], tool_name=call["name"])
        elif "tools" in item:
            for result in item["tools"]["messages"]:
                yield event("tool_calling_result", tool_call_id=result.tool_call_id, data=result.content[:2000])
        elif "__interrupt__" in item:
            paused = True
    # Sent after the run, because only then is its last checkpoint stored.
    if paused:
        pending = [{"tool_call_id": call["id"]} for call in last.tool_calls]
        yield event("approval_required", turn_id=turn_id, pending_approvals=pending)
    else:
        yield event("ai_answer_end", analysis=str(last.text))


if __name__ == "__main__":
    serve(app)
