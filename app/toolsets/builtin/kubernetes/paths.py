"""Finds a part of an object by a path, in any of the notations that kubectl, jq and JSON Patch have taught models."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

_STEP = re.compile(
    r"""\[\s*(?:\?\(\s*@\.)?(?P<field>[\w-]++)\s*==?\s*["']?(?P<wanted>[^"'\])]*+)["']?\s*\)?\]"""
    r"""|\[?(?P<quote>["'])(?P<quoted>.*?)(?P=quote)\]?"""
    r"|\[(?P<bracketed>[^\]]*+)\]"
    r"|(?P<bare>(?:\\+\.|[^.\[])++)"
)
_EVERY = ("*", "")


class NoSuchPart(Exception):
    """The path leads nowhere. The message says what there is instead."""


class _Step(NamedTuple):
    key: str
    # With a field, the step chooses the item of a list whose field is `key`.
    field: str | None = None


def part_at(document: object, path: str) -> Any:
    """Raises NoSuchPart."""
    return _follow(document, _steps(path.strip()))


def _steps(path: str) -> list[_Step]:
    if path.startswith("/"):
        return [_Step(key.replace("~1", "/").replace("~0", "~")) for key in path.split("/") if key]
    steps = []
    for found in _STEP.finditer(path.removeprefix("{").removesuffix("}").removeprefix("$")):
        key = found["wanted"] or found["quoted"] or found["bracketed"] or found["bare"] or ""
        steps.append(_Step(re.sub(r"\\+\.", ".", key), found["field"]))
    return steps


def _follow(part: object, steps: list[_Step]) -> Any:
    if not steps:
        return part
    if isinstance(part, list):
        return _follow_list(part, steps)
    children = part if isinstance(part, dict) else {}
    # A key may have dots of its own, as `app.yaml` has, and then takes up several steps.
    keys = [".".join(step.key for step in steps[:count]) for count in range(1, len(steps) + 1)]
    known = ", ".join(children) or "nothing"
    failure = NoSuchPart(f"The object has no {steps[0].key!r} along that path. At that level it has: {known}")
    for count, key in enumerate(keys, 1):
        if key in children:
            try:
                return _follow(children[key], steps[count:])
            except NoSuchPart as deeper:
                failure = deeper
    raise failure


def _follow_list(items: list[Any], steps: list[_Step]) -> Any:
    (key, field), rest = steps[0], steps[1:]
    if not field and key in _EVERY:
        found = []
        for item in items:
            with suppress(NoSuchPart):
                found.append(_follow(item, rest))
        return found if found or not items else _follow(items[0], rest)
    if not field and re.fullmatch(r"-?[0-9]{1,9}", key) and -len(items) <= int(key) < len(items):
        return _follow(items[int(key)], rest)
    chosen = [item for item in items if isinstance(item, dict) and str(item.get(field or "name")) == key]
    if not chosen:
        raise NoSuchPart(f"The object has no {key!r} along that path. At that level it has a list of {len(items)}")
    return _follow(chosen[0], rest) if len(chosen) == 1 else [_follow(item, rest) for item in chosen]
