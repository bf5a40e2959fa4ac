"""JSON patches: the one that leads from an object to another, and the tests that guard it."""

from collections.abc import Iterator
from typing import Any

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.writes.diff import by_name

# Others add their own keys to these, so they are emptied key by key and never removed whole.
_SHARED_MAPS = ("labels", "annotations", "data", "binaryData")


def operations(before: Any, after: Any, path: str = "") -> Iterator[Json]:
    """An item of a list is reached by its index, so its name is tested first."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in before:
                yield {"op": "add", "path": inner, "value": after[key]}
            elif key in after or (key in _SHARED_MAPS and before[key] and isinstance(before[key], dict)):
                yield from operations(before[key], after.get(key, {}), inner)
            else:
                yield {"op": "remove", "path": inner}
    elif named := by_name(before, after):
        old, new = named
        for index, name in reversed(list(enumerate(old))):
            if old[name] != new.get(name):
                yield {"op": "test", "path": f"{path}/{index}/name", "value": name}
                if name in new:
                    yield from operations(old[name], new[name], f"{path}/{index}")
                else:
                    yield {"op": "remove", "path": f"{path}/{index}"}
        for index, name in enumerate(new):
            if name not in old:
                yield {"op": "add", "path": f"{path}/{index}", "value": new[name]}
    else:
        yield {"op": "replace", "path": path, "value": after}


def tests_of(live: Json, *paths: str) -> list[Json]:
    """That it is the same object, with these parts as they were. A test for null passes where a key is missing."""
    tests = []
    for path in ("/metadata/uid", *paths):
        value: Any = live
        for key in path.split("/")[1:]:
            value = value.get(key)
        tests.append({"op": "test", "path": path, "value": value})
    return tests
