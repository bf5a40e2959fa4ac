"""Stored messages as one provider must get them.

A reply's `replay` is `{"origin": ..., "message": {fields}, "calls": [{"id": ..., fields}]}`. For its origin, those
fields are laid over the stored message and its calls. Any other model gets the stored message alone.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence

from app.jsontypes import Json
from app.llm.model import Message

# OpenAI allows 40 characters, and Anthropic only these.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_ILLEGAL_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_NAME_CHARS = 64
# Providers refuse empty messages.
_EMPTY = "(empty)"


def text_of(body: Json) -> str:
    content = body.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "[image]") for part in content)


def wire_messages(messages: Sequence[Message], origin: str) -> list[Json]:
    wire: list[Json] = []
    used_ids: set[str] = set()
    owed_ids: deque[str] = deque()
    for message in messages:
        body = message.body
        content = body.get("content")
        if isinstance(content, str) and content.isspace():
            content = None
        sent = {"role": body["role"], "content": content or _EMPTY}
        if body["role"] == "tool":
            sent["tool_call_id"] = owed_ids.popleft()
        elif body["role"] == "assistant":
            replay = message.replay if message.replay and message.replay["origin"] == origin else {}
            sent |= replay.get("message", {})
            if calls := body.get("tool_calls"):
                states = replay.get("calls") or [{}] * len(calls)
                sent["content"] = content or None
                sent["tool_calls"] = [_wire_call(*pair, used_ids) for pair in zip(calls, states, strict=True)]
                owed_ids = deque(call["id"] for call in sent["tool_calls"])
        wire.append(sent)
    return wire


def _wire_call(call: Json, state: Json, used_ids: set[str]) -> Json:
    call_id = state.get("id")
    if not call_id or call_id in used_ids:
        call_id = call["id"]
        while call_id in used_ids or not _PORTABLE_ID.fullmatch(call_id):
            call_id = "call_" + hashlib.sha256(f"{len(used_ids)}:{call_id}".encode()).hexdigest()[:24]
    used_ids.add(call_id)
    # A model can invent a name that its own provider then refuses in a history.
    name = _ILLEGAL_IN_NAME.sub("_", call["function"]["name"][:_NAME_CHARS]) or "unnamed"
    function = {"name": name, "arguments": call["function"]["arguments"]}
    return {**state, "id": call_id, "type": "function", "function": function}
