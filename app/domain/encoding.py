"""Encodes values as JSON for Postgres, and cleans the text that Postgres or UTF-8 cannot hold."""

from dataclasses import is_dataclass
from typing import Any
from uuid import UUID

import orjson
from pydantic import BaseModel


def storable(text: str) -> str:
    """Drops NUL, joins surrogate pairs and replaces lone surrogates."""
    text = text.replace("\x00", "")
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def storable_json(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable_json(key): storable_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [storable_json(item) for item in value]
    # The last test is slow, so the common values do not reach it.
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, BaseModel) or is_dataclass(value):
        return storable_json(_plain(value))
    return value


def _plain(value: object) -> object:
    # asyncpg's UUID is a subclass, which orjson does not take.
    if isinstance(value, UUID):
        return str(value)
    extra = getattr(value, "__pydantic_extra__", None)
    return vars(value) | extra if extra else vars(value)


def encode(value: object) -> str:
    """JSON that Postgres accepts. The slow walk is taken only by a value that needs it."""
    try:
        encoded = orjson.dumps(value, default=_plain)
        if b"\\u0000" not in encoded:
            return encoded.decode()
    except orjson.JSONEncodeError:
        pass
    return orjson.dumps(storable_json(value), default=_plain).decode()
