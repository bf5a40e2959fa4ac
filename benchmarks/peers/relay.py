"""The floor: FastAPI and aiohttp pass the turn along, with no checks and no storage."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import orjson
from fastapi import FastAPI

from benchmarks.peers.common import SYSTEM_PROMPT, Decisions, Question, call_tool, event, new_session, serve, stream

_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in ("read", "write")
]
_paused = {}


@asynccontextmanager
async def _lifespan(app):
    async with new_session() as app.state.session:
        yield


app = FastAPI(lifespan=_lifespan)


@app.post("/v1/turns")
async def start(question: Question):
    async def events():
        turn_id = uuid.uuid4().hex
        yield event("turn_started", turn_id=turn_id)
        messages = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": question.ask}]
        async for sent in _advance(turn_id, messages, []):
            yield sent

    return stream(events())


@app.post("/v1/turns/{turn_id}/decisions")
async def decide(turn_id: str, _: Decisions):
    messages = _paused.pop(turn_id)
    return stream(_advance(turn_id, messages, messages[-1]["tool_calls"]))


async def _advance(turn_id, messages, calls):
    session = app.state.session
    while True:
        running = (call_tool(session, c["function"]["name"], orjson.loads(c["function"]["arguments"])) for c in calls)
        for call, result in zip(calls, await asyncio.gather(*running), strict=True):
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            yield event("tool_calling_result", tool_call_id=call["id"], data=result[:2000])
        text, calls = [], []
        request = orjson.dumps({"model": "scripted", "messages": messages, "tools": _TOOLS, "stream": True})
        async with session.post("/v1/chat/completions", data=request) as response:
            async for line in response.content:
                if not line.startswith(b"data: {") or not (choices := orjson.loads(line[6:])["choices"]):
                    continue
                if content := choices[0]["delta"].get("content"):
                    text.append(content)
                    yield event("ai_message_delta", content=content)
                for piece in choices[0]["delta"].get("tool_calls", ()):
                    if "id" in piece:
                        calls.append(piece)
                    else:
                        calls[piece["index"]]["function"]["arguments"] += piece["function"]["arguments"]
        if not calls:
            yield event("ai_answer_end", analysis="".join(text))
            return
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        for call in calls:
            yield event("start_tool_calling", id=call["id"], tool_name=call["function"]["name"])
        if pending := [{"tool_call_id": call["id"]} for call in calls if call["function"]["name"] == "write"]:
            _paused[turn_id] = messages
            yield event("approval_required", turn_id=turn_id, pending_approvals=pending)
            return


if __name__ == "__main__":
    serve(app)
