"""Field types that hold a client's input to what can be stored."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from app.domain import metadata
from app.domain.encoding import storable, storable_json
from app.domain.errors import InvalidRequest
from app.domain.json_types import Json
from app.tools.arguments import holds_unstorable_text, shape_fault
from app.tools.policy import has_wildcard

# Each such name is compiled, which is slow.
_MOST_WILDCARD_CHARS = 4_000

_Item = TypeVar("_Item")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


def _cleaned_text(value: object) -> object:
    return storable(value) if isinstance(value, str) else value


def _well_shaped(value: object) -> object:
    if fault := shape_fault(value):
        raise ValueError(fault)
    return value


def _cleaned_json(value: object) -> object:
    return storable_json(value) if holds_unstorable_text(value) else value


def _few_wildcards(globs: list[str]) -> list[str]:
    if sum(len(glob) for glob in globs if has_wildcard(glob)) > _MOST_WILDCARD_CHARS:
        raise ValueError(f"the names with wildcards are longer than {_MOST_WILDCARD_CHARS:,} characters in all")
    return globs


def _small_enough(given: Json) -> Json:
    if metadata.size_of(given) > metadata.MOST_BYTES:
        raise ValueError(f"may be {metadata.MOST_BYTES:,} bytes long, as JSON")
    return given


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


# Checked only up to its first bad item, as describing 100,000 faults would hold the event loop.
Items = Annotated[list[_Item], Field(fail_fast=True)]
Text = Annotated[str, BeforeValidator(_cleaned_text)]
Question = Annotated[str, Field(min_length=1), BeforeValidator(_cleaned_text), AfterValidator(_not_blank)]
Name = Annotated[str, Field(min_length=1, max_length=256), BeforeValidator(_cleaned_text)]
Globs = Annotated[Items[Name], Field(max_length=256), AfterValidator(_few_wildcards)]
# Not cleaned: what runs must be exactly what was sent, so admission refuses unstorable text instead.
Arguments = Annotated[Json, AfterValidator(_well_shaped)]
Document = Annotated[Arguments, AfterValidator(_cleaned_json)]
Metadata = Annotated[Document, AfterValidator(_small_enough)]
AnyJson = Annotated[Any, AfterValidator(_well_shaped), AfterValidator(_cleaned_json)]


def in_utc(name: str, moment: datetime | None) -> datetime | None:
    try:
        return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except OverflowError:
        raise InvalidRequest(f"{name}: out of range") from None
