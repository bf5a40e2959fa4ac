"""Mends the model's copy of a schema. Arguments are still validated against the original."""

from app.domain.json_types import Json

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else")
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
# OpenAI and Anthropic refuse a request if one tool's schema has these at its top.
_NOT_AT_THE_TOP = (*_ALTERNATIVES, "not", "enum", "$schema")


def for_providers(schema: Json) -> Json | None:
    """None if providers take the schema as it is."""
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP} | {"type": "object"}
    for part in (part for key in _ALTERNATIVES for part in schema.get(key, ()) if isinstance(part, dict)):
        top["properties"] = part.get("properties", {}) | top.get("properties", {})
    mended = _mended(top)
    assert isinstance(mended, dict)
    return None if mended == schema else mended


def _mended(schema: object) -> object:
    if isinstance(schema, list):
        return [_mended(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for key, value in schema.items():
        if key in _NESTED:
            mended[key] = _mended(value)
        elif key in _BY_NAME and isinstance(value, dict):
            mended[key] = {name: _mended(item) for name, item in value.items()}
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "array" in kinds:
        mended.setdefault("items", {})
    if "object" in kinds:
        mended.setdefault("properties", {})
    return mended
