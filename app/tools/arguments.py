"""What any JSON from a model or a client must be before it is stored or run."""

import hashlib
import math

import orjson

from app.domain.encoding import storable
from app.domain.json_types import Json
from app.domain.json_values import MOST_VALUES, levels, texts_in

MAX_DEPTH = 32


def shape_fault(value: object) -> str | None:
    """Why the value could not be stored and read back as it is, text aside."""
    count = 0
    for depth, level in enumerate(levels(value)):
        if (count := count + len(level)) > MOST_VALUES:
            return f"it holds more than {MOST_VALUES:,} keys and values"
        if depth == MAX_DEPTH and any(isinstance(item, dict | list) for item in level):
            return f"it is nested more than {MAX_DEPTH} deep"
        if not all(math.isfinite(item) for item in level if isinstance(item, float)):
            return "it holds a number that is not finite"
        if not all(-(2**63) <= item < 2**64 for item in level if isinstance(item, int)):
            return "it holds an integer of more than 64 bits"
    return None


def holds_unstorable_text(value: object) -> bool:
    text = " ".join(texts_in(value))
    return storable(text) != text


def call_digest(identity: str, arguments: Json | None) -> str:
    """Equal for calls that differ only in the order of their keys."""
    return hashlib.sha256(orjson.dumps([identity, arguments], option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
