"""JSON Schema validation that fetches nothing and never quotes the value that it refuses."""

from itertools import islice
from typing import NoReturn

import jsonschema_rs

from app.domain.json_types import Json

Validator = jsonschema_rs.Validator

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
