"""Copies a description's schema into a JSON Schema of bounded size, with no `$ref`.

The copy only ever admits more than the original: the server is the judge of what it was not told.
"""

from contextlib import suppress

import orjson

from app.config.parameters import sendable
from app.domain.json_types import Json
from app.redaction.hygiene import shorten
from app.toolsets.declared.openapi.document import Document, Unusable, text_at

_DEPTHS = (12, 8, 6, 5, 4, 3, 2, 1)
_NODE_CHARS = 10
_DESCRIPTION_CHARS = 400
_VALUE_CHARS = 2_000
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")


class _TooLarge(Exception):
    """The copy has used up its room."""


def bounded_schema(document: Document, schema: object, chars: int) -> Json:
    """As many levels as fit in about `chars`. Each try stops at that size, so references that double cost no more."""
    for depth in _DEPTHS:
        with suppress(_TooLarge):
            return _Copy(document, chars).of(schema, depth, ())
    return _Copy(document, chars + 4 * _VALUE_CHARS).of(schema, 0, ())


class _Copy:
    """One try, which counts what it has written."""

    def __init__(self, document: Document, room: int) -> None:
        self._document, self._room = document, room

    def of(self, written: object, depth: int, within: tuple[int, ...]) -> Json:
        """`within` holds the schemas around this one. One that holds itself is not spelled out again."""
        schema = self._resolved(written)
        # OpenAPI 3.1 lets a reference have a description of its own.
        described = (text_at(written, "description") if isinstance(written, dict) else "") or None
        copy = _plain_keywords(schema, described)
        self._spend(len(orjson.dumps(copy)))
        if depth and id(schema) not in within:
            copy |= self._nested(schema, depth - 1, (*within, id(schema)))
        return copy

    def _nested(self, schema: Json, depth: int, within: tuple[int, ...]) -> Json:
        copy: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            # The server makes up those that are read-only.
            sent = {name: part for name, part in properties.items() if not self._resolved(part).get("readOnly")}
            self._spend(sum(map(len, sent)))
            copy["properties"] = {name: self.of(part, depth, within) for name, part in sent.items()}
            if isinstance(required := schema.get("required"), list):
                self._spend(len(required))
                copy["required"] = [name for name in sent if name in required]
        for key in ("items", "additionalProperties"):
            # Beside these, the two mean "the rest".
            if isinstance(schema.get(key), dict) and not {"prefixItems", "patternProperties"} & schema.keys():
                copy[key] = self.of(schema[key], depth, within)
        # Alternatives that were cut short may overlap, which `oneOf` would refuse.
        for key, kept_as in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
            if isinstance(schema.get(key), list) and schema[key]:
                copy[kept_as] = [self.of(part, depth, within) for part in schema[key]]
        if _is_nullable(schema) and (joined := {key: copy.pop(key) for key in ("allOf", "anyOf") if key in copy}):
            copy["anyOf"] = [joined, {"type": "null"}]
        return copy

    def _resolved(self, written: object) -> Json:
        self._spend(_NODE_CHARS)
        try:
            return self._document.resolved(written)
        except Unusable:
            return {}

    def _spend(self, chars: int) -> None:
        self._room -= chars
        if self._room < 0:
            raise _TooLarge


def _is_nullable(schema: Json) -> bool:
    return schema.get("nullable") is True or schema.get("x-nullable") is True


def _plain_keywords(schema: Json, description: str | None) -> Json:
    """Those that hold no schema, and only where they are well formed. `pattern` has too many dialects to be kept."""
    copy: Json = {}
    null = [None] if _is_nullable(schema) else []
    written = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if types := [name for name in _TYPES if name in written]:
        types += ["null"] if null and "null" not in types else []
        copy["type"] = types[0] if len(types) == 1 else types
    if description := description or text_at(schema, "description"):
        copy["description"] = shorten(description.strip(), _DESCRIPTION_CHARS)
    if form := text_at(schema, "format"):
        copy["format"] = form[:40]
    copy |= {key: schema[key] for key in _COUNTS if type(schema.get(key)) is int and schema[key] >= 0}
    copy |= {key: schema[key] for key in ("minimum", "maximum") if type(schema.get(key)) in (int, float)}
    copy |= {key: schema[key] for key in ("const", "default") if key in schema}
    # A list's `enum` is often meant for its items.
    if isinstance(schema.get("enum"), list) and schema["enum"] and "array" not in types:
        copy["enum"] = schema["enum"] + ([] if None in schema["enum"] else null)
    return {key: value for key, value in copy.items() if _is_small_json(value)}


def _is_small_json(value: object) -> bool:
    try:
        return len(orjson.dumps(value)) <= _VALUE_CHARS and sendable(value) is value
    except (ValueError, orjson.JSONEncodeError):
        return False
