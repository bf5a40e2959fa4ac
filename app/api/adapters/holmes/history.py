"""Turns a client's `conversation_history` into messages that any provider accepts. Nothing in it ever runs."""

from collections.abc import Mapping, Sequence
from uuid import uuid4

import orjson

from app.api.adapters.holmes.requests import ContentPart, HistoryCall, HistoryMessage, ImageUrl
from app.domain.errors import InvalidRequest
from app.domain.json_types import Json
from app.domain.json_values import has_too_many_values
from app.domain.records import call_id
from app.llm.transports.history import PORTABLE_ID
from app.tools.arguments import shape_fault
from app.turns.engine.batch import history_call

_IMAGE_SCHEMES = ("https://", "http://", "data:image/")
_NO_RESULT = "No result was recorded for this call."


def user_message(text: str, images: Sequence[str | ImageUrl]) -> Json:
    parts = [{"type": "text", "text": text}] if text else []
    return {"role": "user", "content": [*parts, *map(_image, images)] if images else text}


def pending_tokens(history: Sequence[HistoryMessage]) -> list[str]:
    """The approval tokens of the last step, unless the conversation has gone on past it."""
    last = next((message for message in reversed(history) if message.role != "tool"), None)
    return [call.approval_token for call in (last and last.tool_calls) or () if call.approval_token]


def imported(history: Sequence[HistoryMessage], stored_results: Mapping[str, str]) -> list[Json]:
    """Each call gets one result directly after it: the journal's, else the client's, else a note that none is known."""
    messages: list[Json] = []
    owed: dict[str | None, list[Json]] = {}
    used_ids: set[str] = set()
    for message in history[1:]:
        text = _text(message)
        if message.role == "tool" and owed.get(message.tool_call_id):
            owed[message.tool_call_id].pop(0)["content"] = text or "(no output)"
        elif message.role == "assistant" and message.tool_calls:
            calls = [_call(call, used_ids) for call in message.tool_calls]
            messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})
            owed = {}
            for given, call in zip(message.tool_calls, calls, strict=True):
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": _NO_RESULT})
                owed.setdefault(given.id, []).append(messages[-1])
        elif message.role == "assistant" and text:
            messages.append({"role": "assistant", "content": text})
        elif text or _images(message):
            messages.append(user_message(text, _images(message)))
    for body in messages:
        if body.get("tool_call_id") in stored_results:
            body["content"] = stored_results[body["tool_call_id"]]
    return messages


def _parts(message: HistoryMessage) -> list[ContentPart]:
    return [ContentPart(text=message.content)] if isinstance(message.content, str) else message.content or []


def _text(message: HistoryMessage) -> str:
    return "\n".join(part.text for part in _parts(message) if part.text and part.text.strip())


def _images(message: HistoryMessage) -> list[str | ImageUrl]:
    return [part.image_url for part in _parts(message) if part.image_url]


def _image(image: str | ImageUrl) -> Json:
    image = ImageUrl(url=image) if isinstance(image, str) else image
    if not image.url.startswith(_IMAGE_SCHEMES):
        raise InvalidRequest("An image must be an http(s) URL or a data:image/ URI")
    return {"type": "image_url", "image_url": image.model_dump(exclude_none=True)}


def _call(call: HistoryCall, used_ids: set[str]) -> Json:
    identifier = call.id if call.id and PORTABLE_ID.fullmatch(call.id) and call.id not in used_ids else call_id(uuid4())
    used_ids.add(identifier)
    arguments = call.function.arguments
    if isinstance(arguments, str):
        try:
            arguments = None if has_too_many_values(arguments.encode()) else orjson.loads(arguments)
        except orjson.JSONDecodeError:
            arguments = None
    usable = isinstance(arguments, dict) and not shape_fault(arguments)
    return history_call(identifier, call.function.name, arguments if usable else None)
