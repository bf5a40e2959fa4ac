"""Gives a tool's properties names that Claude accepts, and turns them back in the arguments that it writes.

One name such as `match[]` or `$filter` would otherwise fail every request that offers the tool.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from app.domain.json_types import Json

_LEGAL = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ILLEGAL_CHARACTERS = re.compile(r"[^A-Za-z0-9_.-]+")


def aliases_in(function: Json) -> dict[str, str]:
    """From each refused name in the function's schema to its alias. The hash keeps an alias from being another name."""
    return {
        name: f"{_ILLEGAL_CHARACTERS.sub('_', name)[:56].strip('_')}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        for name in _property_names(function.get("parameters"))
        if not _LEGAL.fullmatch(name)
    }


def _property_names(schema: object) -> Iterator[str]:
    if isinstance(schema, list):
        for item in schema:
            yield from _property_names(item)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key == "properties" and isinstance(value, dict):
                yield from value
                yield from _property_names(list(value.values()))
            elif isinstance(value, dict | list):
                yield from _property_names(value)


def schema_with(schema: Any, aliases: dict[str, str]) -> Any:
    if isinstance(schema, list):
        return [schema_with(item, aliases) for item in schema]
    if not isinstance(schema, dict):
        return schema
    renamed: Json = {}
    for key, value in schema.items():
        if key == "properties" and isinstance(value, dict):
            renamed[key] = {aliases.get(name, name): schema_with(item, aliases) for name, item in value.items()}
        elif key == "required" and isinstance(value, list):
            renamed[key] = [aliases.get(name, name) if isinstance(name, str) else name for name in value]
        else:
            renamed[key] = schema_with(value, aliases)
    return renamed


def arguments_with(value: Any, names: dict[str, str]) -> Any:
    """Renames keys at any depth. A key whose new name is there already stays, so that no value is lost."""
    if not names or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [arguments_with(item, names) for item in value]
    return {
        key if names.get(key, key) in value else names[key]: arguments_with(item, names) for key, item in value.items()
    }


def real_names_in(function: Json) -> dict[str, str]:
    return {alias: name for name, alias in aliases_in(function).items()}
