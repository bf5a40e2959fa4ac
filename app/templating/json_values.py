"""JSON whose strings are templates. It is filled value by value, so no argument can add a key or end a string."""

from collections.abc import Callable, Iterator
from typing import Any

import orjson

from app.templating.syntax import SLOT
from app.templating.template import Rendered, Template, compile_template

Place = tuple[str | int, ...]

# Stands for an argument that was not given. Its key or item is dropped.
LEFT_OUT = object()


def templates_in(value: object, place: Place) -> Iterator[tuple[Place, Template]]:
    """Raises ValueError."""
    if isinstance(value, str):
        yield place, compile_template(value)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from templates_in(item, (*place, key))


def map_leaves(value: object, change: Callable[[object, Place], object], place: Place = ()) -> Any:
    if isinstance(value, dict):
        changed = {key: map_leaves(item, change, (*place, key)) for key, item in value.items()}
        return {key: item for key, item in changed.items() if item is not LEFT_OUT}
    if isinstance(value, list):
        items = (map_leaves(item, change, (*place, index)) for index, item in enumerate(value))
        return [item for item in items if item is not LEFT_OUT]
    return change(value, place)


def is_one_expression(rendered: Rendered) -> bool:
    return rendered.skeleton.strip() == SLOT


def json_value(rendered: Rendered) -> object:
    """One expression keeps its JSON type, and anything else is text."""
    if not is_one_expression(rendered):
        return rendered.text
    (value,) = rendered.values
    if value.text is None:
        return None if value.is_null else LEFT_OUT
    return value.text if value.is_string else orjson.loads(value.text)
