"""A call's arguments as an object, where their meaning is certain. Broken JSON is never repaired."""

import json
import math
import re
from typing import Any, NoReturn

import orjson

from app.domain.json_types import Json

MOST_ARGUMENT_CHARS = 1_000_000
MOST_ARGUMENT_DEPTH = 64

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_ENVELOPES = ("arguments", "parameters", "args", "input")


def parse_arguments(text: str) -> Json | None:
    if len(text) > MOST_ARGUMENT_CHARS:
        return None
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    try:
        value = _load(text)
        if isinstance(value, str):
            value = _load(value)
        # Refuses what could not be stored as it is: lone surrogates, and integers over 64 bits.
        orjson.dumps(value)
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        return None
    if value is None:
        return {}
    return value if isinstance(value, dict) and nests_within(value, MOST_ARGUMENT_DEPTH) else None


def unwrap(arguments: Json, function: Json) -> Json:
    """Opens `{"arguments": {...}}`, as small models write it, if the tool could not have meant it."""
    schema = function.get("parameters") or {}
    keys = arguments.keys() - {"name"} if arguments.get("name") == function["name"] else arguments.keys()
    if len(keys) != 1 or schema.get("additionalProperties") is not False or "patternProperties" in schema:
        return arguments
    (key,) = keys
    inner = arguments[key]
    is_envelope = key in _ENVELOPES and key not in schema.get("properties", {}) and isinstance(inner, dict)
    return dict(inner) if is_envelope else arguments


def nests_within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(nests_within(item, depth - 1) for item in items)


def _load(text: str) -> Any:
    # Not orjson, which would round a long integer and take the last of two equal keys without a word.
    return json.loads(text.strip() or "{}", object_pairs_hook=_unambiguous, parse_float=_finite, parse_constant=_refuse)


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs) and any(members[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return members


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError("not a finite number")
