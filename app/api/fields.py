"""Field types that hold a client's input to what can be stored."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from app.domain.encoding import storable, storable_json
from app.domain.json_types import Json
from app.tools.arguments import shape_fault


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def _cleaned_text(value: object) -> object:
    return storable(value) if isinstance(value, str) else value


def _well_shaped(value: object) -> object:
    if fault := shape_fault(value):
        raise ValueError(fault)
    return value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Text = Annotated[str, BeforeValidator(_cleaned_text)]
Question = Annotated[str, Field(min_length=1), BeforeValidator(_cleaned_text), AfterValidator(_not_blank)]
Name = Annotated[str, Field(min_length=1, max_length=256), BeforeValidator(_cleaned_text)]
Globs = Annotated[list[Name], Field(max_length=256)]
# Not cleaned: what runs must be exactly what was sent, so admission refuses unstorable text instead.
Arguments = Annotated[Json, AfterValidator(_well_shaped)]
Document = Annotated[Arguments, AfterValidator(storable_json)]
AnyJson = Annotated[Any, AfterValidator(_well_shaped), AfterValidator(storable_json)]
