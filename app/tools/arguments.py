"""What any JSON from a model or a client must be before it is stored or run."""

import hashlib
import math

import orjson

from app.domain.encoding import storable
from app.domain.json_types import Json

MAX_DEPTH = 32


def shape_fault(value: object, depth: int = 0) -> str | None:
    """Why the value could not be stored and read back as it is, text aside."""
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            return f"it is nested more than {MAX_DEPTH} deep"
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, (shape_fault(item, depth + 1) for item in items)), None)
    if isinstance(value, float) and not math.isfinite(value):
        return "it holds a number that is not finite"
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return "it holds an integer of more than 64 bits"
    return None


def holds_unstorable_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(holds_unstorable_text, (*value, *value.values())))
    if isinstance(value, list):
        return any(map(holds_unstorable_text, value))
    return isinstance(value, str) and storable(value) != value


def call_digest(identity: str, arguments: Json | None) -> str:
    """Equal for calls that differ only in the order of their keys."""
    return hashlib.sha256(orjson.dumps([identity, arguments], option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
