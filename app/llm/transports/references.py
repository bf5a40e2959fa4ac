"""Keeps LiteLLM from writing out `$ref`s that multiply, which it does on the event loop for some providers.

Such a schema is sent with its references as words. Arguments and answers are still checked against the real one.
"""

from collections import defaultdict
from typing import Any

from app.domain.json_types import Json
from app.domain.json_values import levels

# Of the values that writing out the references would add.
_MOST_FOR_A_SCHEMA = 3_000
_MOST_FOR_A_REQUEST = 10_000
_CHARS_PER_VALUE = 200


def tame_references(payload: Json) -> None:
    """Changes the payload's schemas in place."""
    schemas = [tool["function"].get("parameters") for tool in payload.get("tools", ())]
    left = _MOST_FOR_A_REQUEST
    for schema in (payload.get("response_format"), *schemas):
        objects = [item for level in levels(schema) for item in level if isinstance(item, dict)]
        if not (referring := [item for item in objects if isinstance(item.get("$ref"), str)]):
            continue
        most = min(left, _MOST_FOR_A_SCHEMA)
        if (growth := _growth(referring, objects, most)) <= most:
            left -= growth
            continue
        for item in referring:
            item["description"] = f"{item.get('description', '')} It must fit {item.pop('$ref')}.".lstrip()


def _growth(referring: list[Json], objects: list[Json], most: int) -> int:
    """Stops past `most`. A reference counts as one to every object of its name, and a cycle is followed once."""
    by_name: dict[str, list[Json]] = defaultdict(list)
    for name, value in (member for item in objects for member in item.items() if isinstance(member[1], dict)):
        by_name[name].append(value)
    waiting: list[tuple[Any, tuple[str, ...]]] = [({"$ref": item["$ref"]}, ()) for item in referring]
    growth = 0
    while waiting and growth + len(waiting) <= most:
        value, within = waiting.pop()
        growth += 1 + (len(value) // _CHARS_PER_VALUE if isinstance(value, str) else 0)
        if isinstance(value, list):
            waiting += ((item, within) for item in value)
        elif isinstance(value, dict):
            waiting += ((item, within) for item in value.values())
            if isinstance(target := value.get("$ref"), str) and (name := target.rpartition("/")[2]) not in within:
                waiting += ((item, (*within, name)) for item in by_name.get(name, ()))
    return growth + len(waiting)
