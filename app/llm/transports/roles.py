"""Rearranges messages for the providers and chat templates that have rules on roles."""

from app.domain.json_types import Json

_AFTER_RESULTS = {"role": "assistant", "content": "I have the results."}
_BEFORE_REPLY = {"role": "user", "content": "Go on."}


def in_strict_order(history: list[Json]) -> list[Json]:
    """The user begins and then alternates with the assistant, and only the assistant follows a tool's result."""
    ordered: list[Json] = []
    for message in history:
        pair = (ordered[-1]["role"] if ordered else None, message["role"])
        if pair == ("user", "user"):
            message = _joined(ordered.pop(), message)
        elif pair == ("tool", "user"):
            ordered.append(_AFTER_RESULTS)
        elif pair in ((None, "assistant"), ("assistant", "assistant")):
            ordered.append(_BEFORE_REPLY)
        ordered.append(message)
    return ordered


def _joined(first: Json, second: Json) -> Json:
    contents = first["content"], second["content"]
    if all(isinstance(content, str) for content in contents):
        return first | {"content": "\n\n".join(contents)}
    lists = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return first | {"content": [part for parts in lists for part in parts]}
