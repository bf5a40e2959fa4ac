"""Stored messages as one provider must get them.

A reply's `replay` is `{"origin": ..., "message": {fields}, "calls": [{"id": ..., fields}]}`. For its origin, those
fields are laid over the stored message and its calls. Any other model gets the stored message alone.

Claude binds its thinking to all that came before it, so it refuses the blocks of a history that was compacted or has
a new system prompt. The reply that it then writes without them has `"voids_earlier": true`, and they stay out.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence, Set

from app.domain.json_types import Json
from app.llm.faults import Dispensable
from app.llm.model import Message
from app.llm.stream.reasoning import PLAIN_FIELDS, SIGNED_FIELDS

# OpenAI allows 40 characters, and Anthropic only these.
PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_ILLEGAL_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_NAME_CHARS = 64
# Providers refuse empty messages.
_EMPTY = "(empty)"
# Gemini's documented stand-in for the signature of a call that it did not write.
NO_SIGNATURE = "skip_thought_signature_validator"


def text_of(body: Json) -> str:
    content = body.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "[image]") for part in content)


def legal_name(name: str) -> str:
    """A model can invent a name that its own provider then refuses in a history."""
    return _ILLEGAL_IN_NAME.sub("_", name[:_NAME_CHARS]) or "unnamed"


def wire_messages(messages: Sequence[Message], origin: str, without: Set[Dispensable]) -> list[Json]:
    replays = [message.replay if message.replay and message.replay["origin"] == origin else {} for message in messages]
    signed_from = max((place for place, replay in enumerate(replays) if "voids_earlier" in replay), default=0)
    if "signed_reasoning" in without:
        signed_from = len(messages)
    unwanted = PLAIN_FIELDS if "reasoning_content" in without else frozenset()

    wire: list[Json] = []
    used_ids: set[str] = set()
    owed_ids: deque[str] = deque()
    for place, (message, replay) in enumerate(zip(messages, replays, strict=True)):
        body = message.body
        content = body.get("content")
        if isinstance(content, str) and content.isspace():
            content = None
        sent = {"role": body["role"], "content": content or _EMPTY}
        if body["role"] == "tool":
            sent["tool_call_id"] = owed_ids.popleft()
        elif body["role"] == "assistant":
            left_out = unwanted | SIGNED_FIELDS if place < signed_from else unwanted
            sent |= {key: value for key, value in replay.get("message", {}).items() if key not in left_out}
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
        while call_id in used_ids or not PORTABLE_ID.fullmatch(call_id):
            call_id = "call_" + hashlib.sha256(f"{len(used_ids)}:{call_id}".encode()).hexdigest()[:24]
    used_ids.add(call_id)
    function = {"name": legal_name(call["function"]["name"]), "arguments": call["function"]["arguments"]}
    return {**state, "id": call_id, "type": "function", "function": function}
