"""The short form of a tool's JSON Schema."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from app.config.base import Section
from app.domain.json_schemas import compile_schema, faults
from app.domain.json_types import Json


def sendable(value: Any) -> Any:
    try:
        if orjson.loads(orjson.dumps(value)) == value:
            return value
    except orjson.JSONEncodeError:
        pass
    raise ValueError("holds a number that is not finite or has more than 64 bits; quote it")


Sendable = Annotated[Any, AfterValidator(sendable)]
Number = Annotated[int | float, AfterValidator(sendable)]
JsonType = Literal["string", "integer", "number", "boolean", "array", "object", "null"]


class Parameter(Section):
    type: JsonType = "string"
    description: str | None = None
    # True unless there is a default.
    required: bool | None = None
    default: Sendable = None
    enum: list[Sendable] | None = Field(None, min_length=1)
    items: "Parameter | None" = None
    properties: "dict[str, Parameter] | None" = None
    pattern: str | None = None
    format: str | None = None
    minimum: Number | None = None
    maximum: Number | None = None
    min_length: NonNegativeInt | None = Field(None, alias="minLength")
    max_length: NonNegativeInt | None = Field(None, alias="maxLength")
    min_items: NonNegativeInt | None = Field(None, alias="minItems")
    max_items: NonNegativeInt | None = Field(None, alias="maxItems")

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.default is not None and (found := faults(compile_schema(self.json_schema()), self.default)):
            raise ValueError(f"its default does not fit: {found[0]}")
        return self

    @property
    def is_required(self) -> bool:
        return self.default is None if self.required is None else self.required

    def json_schema(self) -> Json:
        schema = self.model_dump(by_alias=True, exclude_none=True, exclude={"required", "items", "properties"})
        if self.items:
            schema["items"] = self.items.json_schema()
        if self.properties is not None:
            schema |= object_schema(self.properties) | {"type": self.type}
        return schema


def object_schema(parameters: Mapping[str, Parameter]) -> Json:
    return {
        "type": "object",
        "properties": {name: parameter.json_schema() for name, parameter in parameters.items()},
        "required": [name for name, parameter in parameters.items() if parameter.is_required],
        "additionalProperties": False,
    }


def with_required_strings(schema: Json, names: Iterable[str]) -> Json:
    """Adds those of `names` that the schema does not declare."""
    declared = schema.get("properties", {})
    added = {name: {"type": "string"} for name in names if name not in declared}
    if not added:
        return {"type": "object", **schema}
    required = list(dict.fromkeys([*schema.get("required", ()), *added]))
    return {"type": "object", **schema, "properties": declared | added, "required": required}
