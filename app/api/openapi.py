"""Adds to FastAPI's schema the events and that every error is a problem, and fits it to generators of clients."""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import get_args

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.api.problems import MEDIA_TYPE, ProblemDocument
from app.domain.events import BY_TAG, Milestone
from app.domain.json_types import Json

_REFERENCE = "#/components/schemas/{model}"
_MAY_BE_LEFT_OUT = ("null", "false", "[]", "{}")
_ID = {"type": "string", "format": "uuid"}
_OF_A_TURN = {
    "type": "object",
    "required": ["turn_id", "conversation_id"],
    "properties": {"turn_id": _ID, "conversation_id": _ID},
}


@cache
def describe(app: FastAPI) -> Json:
    """The first call is slow. It works on a copy, so that threads can make it at the same time."""
    schema = deepcopy(app.openapi())
    components = schema["components"]["schemas"]
    shapes: dict[str, type] = {**BY_TAG, "problem": ProblemDocument}
    references, definitions = TypeAdapter.json_schemas(
        [(name, "serialization", TypeAdapter(shape)) for name, shape in shapes.items()], ref_template=_REFERENCE
    )
    components |= definitions["$defs"] | _events({name: references[name, "serialization"] for name in BY_TAG})
    problem = {"description": "A problem", "content": {MEDIA_TYPE: {"schema": references["problem", "serialization"]}}}
    operations = _operations(schema)
    for operation in operations:
        operation["responses"].pop("422", None)
        operation["responses"] |= {"4XX": problem, "5XX": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        components.pop(unused, None)
    in_requests = _reached([operation.get("requestBody") for operation in operations], components)
    for name, component in components.items():
        _keep_optional(component, is_input=name in in_requests)
    return schema


def with_one_form_of_reply(schema: Json) -> Json:
    """Leaves out the stream of a route that also replies with JSON, as generators merge the two into one type."""
    schema = deepcopy(schema)
    for operation in _operations(schema):
        if "application/json" in (content := operation["responses"].get("200", {}).get("content", {})):
            content.pop("text/event-stream", None)
    return schema


def _operations(schema: Json) -> list[Json]:
    return [operation for operations in schema["paths"].values() for operation in operations.values()]


def _events(data: dict[str, Json]) -> Json:
    """Generators type no string's content, so each kind of event is also described as a client has it once parsed."""
    on_the_wire = {
        name: {"type": "string", "contentMediaType": "application/json", "contentSchema": shape}
        for name, shape in data.items()
    }
    in_the_feed = {kind.tag: {"allOf": [data[kind.tag], _OF_A_TURN]} for kind in get_args(Milestone)}
    return {
        "Event": _one_of("One server-sent event.", on_the_wire),
        "TurnEvent": _one_of("An event of a turn's stream, with its data parsed.", data),
        "FeedEvent": _one_of("An event of `GET /v1/events`, with its data parsed.", in_the_feed),
    }


def _one_of(description: str, data: dict[str, Json]) -> Json:
    position = {"type": "string", "description": "Its place in the stream: 1, 2, 3... within a turn"}
    events = [
        {
            "title": name,
            "type": "object",
            "required": ["id", "event", "data"],
            "properties": {"id": position, "event": {"const": name}, "data": shape},
        }
        for name, shape in data.items()
    ]
    return {"description": description, "oneOf": events}


def _reached(start: object, components: Json) -> set[str]:
    found: set[str] = set()
    waiting = [start]
    while waiting:
        new = set(_named_in(waiting.pop())) - found
        found |= new
        waiting += [components[name] for name in new]
    return found


def _named_in(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
        yield reference.rpartition("/")[2]
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _named_in(member)


def _keep_optional(component: Json, *, is_input: bool) -> None:
    """Generators take a field with a default to be always there. Only a reply's are, and not its empty ones."""
    for field in component.get("properties", {}).values():
        if "default" not in field:
            continue
        if (default := json.dumps(field["default"])) in _MAY_BE_LEFT_OUT or is_input:
            del field["default"]
        if is_input and default != "null":
            field["description"] = f"{field.get('description', '')} By default {default}.".lstrip()
