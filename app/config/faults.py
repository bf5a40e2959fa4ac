"""Describes what is wrong with a config file, without quoting its values."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError

from app.config.env import Place

_MOST_FAULTS = 20
_CAUSES = {
    "missing": "is required",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "model_attributes_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "set_type": "must be a list",
    "frozen_set_type": "must be a list",
    "string_type": "must be text; quote a value that looks like a number or a boolean",
}


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong, and where."""

    place: Place
    cause: str


def unset_variable(place: Place, name: str) -> Fault:
    return Fault(place, f"the environment variable {name} is not set")


def validation_faults(root: type[BaseModel], error: ValidationError) -> Iterator[Fault]:
    details = error.errors(include_url=False, include_input=False)
    for detail in details:
        place, kind = detail["loc"], detail["type"]
        # Pydantic also calls a list too short when its only item is at fault.
        if kind == "too_short" and any(other["loc"][: len(place)] == place != other["loc"] for other in details):
            continue
        if kind == "extra_forbidden":
            close = difflib.get_close_matches(str(place[-1]), _known_keys(root) - {place[-1]}, n=1, cutoff=0.75)
            yield Fault(place, f"unknown key; did you mean `{close[0]}`?" if close else "unknown key")
        else:
            yield Fault(place, _CAUSES.get(kind) or detail["msg"].removeprefix("Value error, "))


def _known_keys(root: type[BaseModel]) -> set[str]:
    keys: set[str] = set()
    seen: set[type] = set()
    pending: list[object] = [root]
    while pending:
        kind = pending.pop()
        pending += get_args(kind)
        if isinstance(kind, type) and issubclass(kind, BaseModel) and kind not in seen:
            seen.add(kind)
            keys |= {field.alias or name for name, field in kind.model_fields.items()}
            pending += [*kind.__subclasses__(), *(field.annotation for field in kind.model_fields.values())]
    return keys


def report(path: Path | str | None, data: object, faults: Iterable[Fault]) -> str:
    origin = str(path or "the environment")
    lines = list(dict.fromkeys(": ".join(filter(None, (origin, _key(data, f.place), f.cause))) for f in faults))
    more = [f"{origin}: and {len(lines) - _MOST_FAULTS} more"] if len(lines) > _MOST_FAULTS else []
    return "\n".join([*lines[:_MOST_FAULTS], *more])


def _key(data: object, place: Place) -> str:
    """Such as `toolsets.shop.tools[0].http.url`. Pydantic's labels for the members of a union are left out."""
    key = ""
    for position, part in enumerate(place):
        if isinstance(part, int):
            key += f"[{part}]"
            data = data[part] if isinstance(data, list) and part < len(data) else None
        elif isinstance(data, dict) and part != "[key]" and (part in data or position == len(place) - 1):
            key += f".{part}"
            data = data.get(part)
    return key.removeprefix(".")
