"""Stored messages as one provider must get them.

A reply's `replay` is `{"origin": ..., "message": {fields}, "calls": [{"id": ..., fields}]}`. For its origin, those
fields are laid over the stored message and its calls. Any other model gets the stored message alone. Reasoning that
the model wrote into its content is in `"inline_reasoning"`, and goes back in front of it.

Claude binds its thinking to all that came before it, so it refuses the blocks of a history that was compacted or has
a new system prompt. The reply that it then writes without them has `"voids_earlier": true`, and they stay out.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence, Set

from app.domain.json_types import Json
from app.llm.model import Message
from app.llm.provider_rules import Dispensable
from app.llm.stream.reasoning import PLAIN_FIELDS, SIGNED_FIELDS, STATE_FIELDS

# OpenAI allows 40 characters, and Anthropic only these.
PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
# Mistral allows only these.
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_ILLEGAL_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_NAME_CHARS = 64
# Providers refuse empty messages.
_EMPTY = "(empty)"
# Gemini's documented stand-in for the signature of a call that it did not write.
NO_SIGNATURE = "skip_thought_signature_validator"
# Marks a message of the images that tools gave. Nobody asked about those, so a provider may refuse them at no cost.
OF_RESULTS = "of_results"
_NO_IMAGE = {"type": "text", "text": "(An image is left out here, because the provider refuses it.)"}
_NO_REASONING = "(not recorded)"
# LiteLLM also appends a Gemini call's signature to its id, after this.
SIGNATURE_IN_ID = "__thought__"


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
    if "replayed_fields" in without:
        unwanted, signed_from = unwanted | STATE_FIELDS, len(messages)

    images_from = 0
    if "earlier_images" in without:
        asked = (sent.body["role"] == "user" and OF_RESULTS not in sent.body for sent in messages)
        images_from = max((place for place, is_question in enumerate(asked) if is_question), default=0)

    wire: list[Json] = []
    used_ids: set[str] = set()
    owed_ids: deque[str] = deque()
    for place, (message, replay) in enumerate(zip(messages, replays, strict=True)):
        body = message.body
        content = body.get("content")
        if isinstance(content, str) and content.isspace():
            content = None
        elif isinstance(content, list) and (
            place < images_from or (OF_RESULTS in body and "earlier_images" in without)
        ):
            content = [part if "text" in part else _NO_IMAGE for part in content]
        if "inline_reasoning" in replay:
            content = replay["inline_reasoning"] + (content or "")
        sent = {"role": body["role"], "content": content or _EMPTY}
        if body["role"] == "tool":
            sent["tool_call_id"] = owed_ids.popleft()
        elif body["role"] == "assistant":
            is_void = place < signed_from
            left_out = unwanted | SIGNED_FIELDS | {"provider_specific_fields"} if is_void else unwanted
            sent |= {key: value for key, value in replay.get("message", {}).items() if key not in left_out}
            if calls := body.get("tool_calls"):
                states = replay.get("calls") or [{}] * len(calls)
                states = list(map(_unsigned, states)) if is_void else states
                sent["content"] = content or None
                sent["tool_calls"] = [_wire_call(*pair, used_ids, without) for pair in zip(calls, states, strict=True)]
                owed_ids = deque(call["id"] for call in sent["tool_calls"])
            _add_stand_ins(sent, without)
        wire.append(sent)
    return wire


def _unsigned(state: Json) -> Json:
    return {"id": (state.get("id") or "").partition(SIGNATURE_IN_ID)[0]}


def _wire_call(call: Json, state: Json, used_ids: set[str], without: Set[Dispensable]) -> Json:
    needs_short = "long_ids" in without
    call_id = state.get("id")
    if not call_id or call_id in used_ids or (needs_short and not _SHORT_ID.fullmatch(call_id)):
        call_id = call["id"]
        while call_id in used_ids or not (_SHORT_ID if needs_short else PORTABLE_ID).fullmatch(call_id):
            digest = hashlib.sha256(f"{len(used_ids)}:{call_id}".encode()).hexdigest()
            call_id = digest[:9] if needs_short else f"call_{digest[:24]}"
    used_ids.add(call_id)
    function = {"name": legal_name(call["function"]["name"]), "arguments": call["function"]["arguments"]}
    return {**state, "id": call_id, "type": "function", "function": function}


def _add_stand_ins(sent: Json, without: Set[Dispensable]) -> None:
    """For a provider that demands reasoning or a signature even of the messages that another model wrote."""
    if "calls_without_reasoning" in without:
        sent.setdefault("reasoning_content", _NO_REASONING)
    if "unsigned_calls" in without and "tool_calls" in sent:
        sent["tool_calls"][0].setdefault("extra_content", {"google": {"thought_signature": NO_SIGNATURE}})
