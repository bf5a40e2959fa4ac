"""JSON Schema validation that fetches nothing and never quotes the value that it refuses."""

import re
from itertools import islice
from typing import NoReturn

import jsonschema_rs
import orjson

from app.domain.json_types import Json

Validator = jsonschema_rs.Validator

CHECK_SECONDS = 1
# The characters of a schema times those of a value that can be checked in a few milliseconds.
_QUICK_PRODUCT = 100_000_000
_QUICK_SCHEMA_CHARS = 50_000
# With these, the cost can double at each level of the schema or of the value.
_MULTIPLYING = re.compile(rb'"(?:\$ref|\$dynamicRef|\$recursiveRef|unevaluatedProperties|unevaluatedItems)":')
# A short pattern can be slow to compile or to match.
_PATTERNS = re.compile(rb'"(?:pattern|patternProperties|format)":')
_MOST_FAULTS = 5
_FAULT_CHARS = 300


def _fetch_nothing(uri: str) -> NoReturn:
    raise LookupError("only references within the schema are followed")


def compile_schema(schema: Json) -> Validator:
    """Raises ValueError, which names the cause."""
    try:
        return jsonschema_rs.validator_for(schema, mask="the value", retriever=_fetch_nothing)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema: {str(error).splitlines()[0][:_FAULT_CHARS]}") from None


def faults(validator: Validator, value: object) -> list[str]:
    """The first few reasons why `value` does not fit, each with its place."""
    found = []
    for error in islice(validator.iter_errors(value), _MOST_FAULTS):
        place = ".".join(map(str, error.instance_path))
        found.append((f"{place}: {error.message}" if place else error.message)[:_FAULT_CHARS])
    return found


def faults_under(schema: Json, value: object) -> list[str]:
    return faults(compile_schema(schema), value)


def quickly_checked_chars(schema: Json, *, is_operators: bool = False) -> int:
    """The longest value whose check cannot hold up the event loop. With 0, not even compiling is safe there."""
    text = orjson.dumps(schema)
    is_risky = _MULTIPLYING.search(text) or (not is_operators and _PATTERNS.search(text))
    return 0 if is_risky or len(text) > _QUICK_SCHEMA_CHARS else _QUICK_PRODUCT // len(text)


def first_unusable(schemas: dict[str, Json]) -> str | None:
    """The place and the fault of the first schema that cannot check an empty object."""
    for place, schema in schemas.items():
        try:
            faults_under(schema, {})
        except ValueError as error:
            return f"{place}: {error}"
    return None
