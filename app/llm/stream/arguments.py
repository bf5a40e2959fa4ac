"""A call's arguments as an object, where their meaning is certain. Broken JSON is never repaired."""

import json
import math
import re
from typing import Any, NoReturn

import orjson

from app.domain.json_types import Json
from app.domain.json_values import MOST_VALUES, levels, values_in

MOST_ARGUMENT_CHARS = 1_000_000
MOST_ARGUMENT_DEPTH = 64

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_MOST_DIGITS = 20
_ENVELOPES = ("arguments", "parameters", "args", "input")


class ArgumentParser:
    """Parses the arguments of one reply's calls, which share one limit on their values."""

    def __init__(self) -> None:
        self._values_left = MOST_VALUES

    def parse(self, text: str) -> Json | None:
        if len(text) > MOST_ARGUMENT_CHARS:
            return None
        text = text.strip()
        if fenced := _FENCED.fullmatch(text):
            text = fenced[1]
        try:
            value = self._load(text)
            if isinstance(value, str):
                value = self._load(value)
            # Refuses what could not be stored as it is: lone surrogates, and integers over 64 bits.
            orjson.dumps(value)
        except (ValueError, RecursionError, orjson.JSONEncodeError):
            return None
        if value is None:
            return {}
        return value if isinstance(value, dict) and is_modest(value) else None

    def _load(self, text: str) -> Any:
        values = values_in(text.encode())
        if values >= self._values_left:
            raise ValueError("too many values")
        self._values_left -= values
        # Not orjson, which would round a long integer and take the last of two equal keys without a word.
        return json.loads(
            text.strip() or "{}",
            object_pairs_hook=_unambiguous,
            parse_int=_integer,
            parse_float=_finite,
            parse_constant=_refuse,
        )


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


def is_modest(value: object) -> bool:
    """Whether it is within the limits on depth and on values."""
    values = 0
    for depth, level in enumerate(levels(value)):
        values += len(level)
        if depth > MOST_ARGUMENT_DEPTH or values > MOST_VALUES:
            return False
    return True


def _unambiguous(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs) and any(members[key] != value for key, value in pairs):
        raise ValueError("a key has two values")
    return members


def _integer(text: str) -> int:
    return int(text) if len(text) <= _MOST_DIGITS else _refuse(text)


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError("not a number that can be stored")
