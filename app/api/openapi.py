"""Adds to FastAPI's schema what it cannot see: the events, and that every error is a problem."""

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.api.problems import MEDIA_TYPE, ProblemDocument
from app.domain.events import BY_TAG
from app.domain.json_types import Json

_REFERENCE = "#/components/schemas/{model}"


def describe(app: FastAPI) -> Json:
    schema = app.openapi()
    components = schema["components"]["schemas"]
    if "Event" in components:
        return schema
    shapes: dict[str, type] = {**BY_TAG, "problem": ProblemDocument}
    references, definitions = TypeAdapter.json_schemas(
        [(name, "serialization", TypeAdapter(shape)) for name, shape in shapes.items()], ref_template=_REFERENCE
    )
    components |= definitions["$defs"]
    components["Event"] = {
        "description": "One server-sent event.",
        "oneOf": [_event(name, references[name, "serialization"]) for name in BY_TAG],
    }
    problem = {"description": "A problem", "content": {MEDIA_TYPE: {"schema": references["problem", "serialization"]}}}
    for operations in schema["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": problem, "5XX": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        components.pop(unused, None)
    return schema


def _event(name: str, data: Json) -> Json:
    return {
        "title": name,
        "type": "object",
        "required": ["id", "event", "data"],
        "properties": {
            "id": {"type": "string", "description": "1, 2, 3... within the turn"},
            "event": {"const": name},
            "data": {"type": "string", "contentMediaType": "application/json", "contentSchema": data},
        },
    }
