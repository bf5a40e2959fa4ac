"""Mends the model's copy of a schema. Arguments are still validated against the original."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from app.domain.json_types import Json

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not", "if", "then", "else")
# Providers refuse a request if one tool's schema has these at its top, or show the model nothing of what they hold.
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else", "enum", "$ref", "$schema")
_MOST_PARTS = 200


def for_providers(schema: Json) -> Json | None:
    """None if providers take the schema as it is."""
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP} | {"type": "object"}
    flattening = _Flattening(schema)
    if required := flattening.take(schema):
        top["required"] = required
    top["properties"] = flattening.properties() | schema.get("properties", {})
    mended = _mended(top)
    assert isinstance(mended, dict)
    return None if mended == schema else mended


class _Flattening:
    """Gathers the parameters that a schema declares in its alternatives, conditions and references."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._forms: dict[str, list[object]] = {}
        self._required: dict[int, list[str]] = {}

    def properties(self) -> Json:
        return {name: forms[0] if len(forms) == 1 else {"anyOf": forms} for name, forms in self._forms.items()}

    def take(self, part: object) -> list[str]:
        """Gives the names that the part requires whichever of its alternatives is chosen."""
        if not isinstance(part, dict) or id(part) in self._required or len(self._required) > _MOST_PARTS:
            return self._required.get(id(part), [])
        self._required[id(part)] = []
        for name, form in part.get("properties", {}).items():
            if form not in (forms := self._forms.setdefault(name, [])):
                forms.append(form)
        required = [*part.get("required", ())]
        for inner in (self._target(part.get("$ref")), *part.get("allOf", ())):
            required += self.take(inner)
        for key in ("anyOf", "oneOf"):
            if each := [self.take(inner) for inner in part.get(key, ())]:
                required += [name for name in each[0] if all(name in names for names in each)]
        self.take(part.get("then"))
        self.take(part.get("else"))
        self._required[id(part)] = list(dict.fromkeys(required))
        return self._required[id(part)]

    def _target(self, reference: object) -> object:
        if isinstance(reference, str) and reference.startswith("#/"):
            with suppress(LookupError, TypeError, ValueError):
                part: Any = self._root
                for step in unquote(reference).split("/")[1:]:
                    part = part[int(step) if isinstance(part, list) else step.replace("~1", "/").replace("~0", "~")]
                return part
        return None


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
