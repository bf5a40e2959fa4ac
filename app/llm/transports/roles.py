"""Rearranges messages for the providers and chat templates that have rules on roles."""

from itertools import groupby

from app.domain.json_types import Json

_AFTER_RESULTS = {"role": "assistant", "content": "I have the results."}
_BEFORE_REPLY = {"role": "user", "content": "Go on."}


def in_strict_order(history: list[Json]) -> list[Json]:
    """The user begins and then alternates with the assistant, and only the assistant follows a tool's result."""
    ordered: list[Json] = []
    runs = (list(run) for _, run in groupby(history, lambda message: message["role"]))
    for message in (one for run in runs for one in ([_joined(run)] if run[0]["role"] == "user" else run)):
        pair = (ordered[-1]["role"] if ordered else None, message["role"])
        if pair == ("tool", "user"):
            ordered.append(_AFTER_RESULTS)
        elif pair in ((None, "assistant"), ("assistant", "assistant")):
            ordered.append(_BEFORE_REPLY)
        ordered.append(message)
    return ordered


def _joined(messages: list[Json]) -> Json:
    first, contents = messages[0], [message["content"] for message in messages]
    if all(isinstance(content, str) for content in contents):
        return first | {"content": "\n\n".join(contents)}
    lists = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return first | {"content": [part for parts in lists for part in parts]}
