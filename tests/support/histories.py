"""The rules that real providers hold a chat request to, taken together."""

import json
import re

_LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CALL_KEYS = {"id", "type", "function", "extra_content", "provider_specific_fields"}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def request_faults(request):
    messages = request["messages"]
    names = [tool["function"]["name"] for tool in request.get("tools") or []]
    calls = [call for message in messages for call in message.get("tool_calls") or []]
    ids = [call.get("id") for call in calls]
    yield from (f"illegal tool name {name!r}" for name in names if not _LEGAL_NAME.fullmatch(name))
    if len(set(names)) < len(names):
        yield "two tools have one name"
    if not names and (calls or request.get("tool_choice")):
        yield "tool calls or tool_choice in a request without tools"
    if not all(ids) or len(set(ids)) < len(ids):
        yield "a tool call's id is missing or used twice"
    for call in calls:
        yield from _call_faults(call)
    for position, message in enumerate(messages):
        if not text_of(message) and not message.get("tool_calls"):
            yield f"message {position} ({message['role']}) is empty"
    yield from _pairing_faults(messages)
    if not messages or messages[-1]["role"] == "assistant":
        yield "the history ends with nothing to answer"


def _call_faults(call):
    if unknown := call.keys() - _CALL_KEYS:
        yield f"unknown keys in a tool call: {sorted(unknown)}"
    try:
        is_object = isinstance(json.loads(call["function"]["arguments"]), dict)
    except (TypeError, ValueError):
        is_object = False
    if not is_object:
        yield f"the arguments of {call.get('id')} are not the text of a JSON object"


def _pairing_faults(messages):
    """Each call has one result, directly after its message and in the order of the calls."""
    expected = {
        position + offset: call.get("id")
        for position, message in enumerate(messages)
        for offset, call in enumerate(message.get("tool_calls") or [], start=1)
    }
    found = {position: m.get("tool_call_id") for position, m in enumerate(messages) if m["role"] == "tool"}
    if found != expected:
        yield f"results must be at {expected}, but are at {found}"
