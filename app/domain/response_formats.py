"""Checks the shape of a `response_format`."""

import re

import orjson

from app.domain.json_types import Json

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MOST_FORMAT_BYTES = 200_000


def check_format(response_format: Json) -> None:
    """Raises ValueError if no answer could be asked for with it. Its schema is tried when the turn starts."""
    kind = response_format.get("type")
    if kind not in ("text", "json_object", "json_schema"):
        raise ValueError("type must be text, json_object or json_schema")
    try:
        size = len(orjson.dumps(response_format))
    except orjson.JSONEncodeError as error:
        raise ValueError(f"cannot be sent as JSON: {error}") from None
    if size > _MOST_FORMAT_BYTES:
        raise ValueError(f"is {size} bytes long; the limit is {_MOST_FORMAT_BYTES}")
    if kind == "json_schema":
        described = response_format.get("json_schema")
        if not isinstance(described, dict) or not isinstance(described.get("schema"), dict):
            raise ValueError("json_schema.schema must be a JSON Schema object")
        if not _NAME.fullmatch(str(described.get("name", "answer"))):
            raise ValueError("json_schema.name must be 1 to 64 letters, digits, underscores or dashes")
