"""Reads arguments that miss their schema as the model must have meant them. Whatever is in doubt stays refused."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import orjson
from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind

from app.domain.json_schemas import Validator, compile_schema, faults
from app.domain.json_types import Json
from app.llm.stream.arguments import ArgumentParser
from app.tools.arguments import holds_unstorable_text, shape_fault

_Place = tuple[str | int, ...]

_LEFT_OUT = object()
_MOST_MENDS = 100
# Text that is read as an object may itself hold something to mend.
_ROUNDS = 2
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def fit(validator: Validator, arguments: Json) -> tuple[Json, list[str]]:
    """The arguments as they were meant, or else as they are with the reasons why they do not fit."""
    found = faults(validator, arguments)
    meant = _as_meant(validator, arguments) if found else None
    return (arguments, found) if meant is None else (meant, [])


def fit_under(schema: Json, arguments: Json) -> tuple[Json, list[str]]:
    """`fit` for a helper process, which cannot be handed a validator."""
    return fit(compile_schema(schema), arguments)


def _as_meant(validator: Validator, arguments: Json) -> Json | None:
    """A copy that fits the schema, or None. A value that the schema takes as it stands is never touched."""
    meant: Json = orjson.loads(orjson.dumps(arguments))
    for _ in range(_ROUNDS):
        mends = dict(islice(_mends(islice(validator.iter_errors(meant), _MOST_MENDS)), _MOST_MENDS))
        # The deepest first, so that no mend takes away the place of another.
        for place in sorted(mends, key=len, reverse=True):
            _put(meant, place, mends[place])
        if not mends or shape_fault(meant) or holds_unstorable_text(meant):
            return None
        if validator.is_valid(meant):
            return meant
    return None


def _mends(errors: Iterable[ValidationError]) -> Iterator[tuple[_Place, object]]:
    for error in errors:
        place, value, kind = tuple(error.instance_path), error.instance, error.kind
        if isinstance(kind, Kind.AnyOf | Kind.OneOfNotValid):
            yield from _mends(_closest(kind.context, place))
        elif isinstance(kind, Kind.AdditionalProperties) and isinstance(value, dict):
            yield from (((*place, key), _LEFT_OUT) for key in kind.unexpected if value[key] is None)
        elif (meant := _meant(error)) is None or meant == "":
            # In a free-form mapping, such as of labels, null may ask for a key's removal.
            if place and "additionalProperties" not in error.schema_path[-2:]:
                yield place, _LEFT_OUT
        elif meant is not value and place:
            yield place, meant


def _closest(branches: list[list[ValidationError]], place: _Place) -> list[ValidationError]:
    """The errors of the one alternative that the value can have been meant for."""

    def refusing(errors: list[ValidationError]) -> list[Kind.Type]:
        return [e.kind for e in errors if isinstance(e.kind, Kind.Type) and tuple(e.instance_path) == place]

    wanted = [errors for errors in branches if not any(kind.types == ["null"] for kind in refusing(errors))]
    of_its_type = [errors for errors in wanted if not refusing(errors)]
    if of_its_type:
        return of_its_type[0] if len(of_its_type) == 1 else []
    return wanted[0] if wanted else []


def _meant(error: ValidationError) -> object:
    value, kind = error.instance, error.kind
    if isinstance(value, str) and isinstance(kind, Kind.Enum):
        alike = [option for option in kind.options if str(option).casefold() == value.casefold()]
        return alike[0] if len(alike) == 1 else value
    if isinstance(kind, Kind.Type) and isinstance(value, str) and value:
        read = ArgumentParser().parse(f'{{"value": {_PYTHON_WORDS.get(value, value)}}}')
        return read["value"] if read and len(read) == 1 and not isinstance(read["value"], str) else value
    # A number never becomes text, since its spelling is lost: the version 1.10 would be 1.1.
    return value


def _put(arguments: Json, place: _Place, value: object) -> None:
    holder: Any = arguments
    for key in place[:-1]:
        holder = holder[key if isinstance(holder, list) else str(key)]
    if isinstance(holder, list):
        # An item is never left out, which would move the others.
        holder[int(place[-1])] = holder[int(place[-1])] if value is _LEFT_OUT else value
    elif value is _LEFT_OUT:
        holder.pop(str(place[-1]), None)
    else:
        holder[str(place[-1])] = value
