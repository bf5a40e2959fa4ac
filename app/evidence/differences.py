"""How two versions of a document differ, as one short phrase for each field."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# A longer value is left out whole, since redaction might not know a part of a secret.
_VALUE_CHARS = 200


@dataclass(frozen=True)
class Difference:
    """One field. None stands for a side that lacks it."""

    path: str
    old: Any
    new: Any

    def __str__(self) -> str:
        if self.old is None:
            return f"{self.path} added: {_shown(self.new)}"
        if self.new is None:
            return f"{self.path} removed, was {_shown(self.old)}"
        return f"{self.path}: {_shown(self.old)} -> {_shown(self.new)}"


def differences(old: Any, new: Any, path: str = "") -> Iterator[Difference]:
    """The items of a list are matched by `name` if all have one, or else by place if none came or went."""
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        old, new = old or {}, new or {}
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    elif (before := _by_name(old)) is not None and (after := _by_name(new)) is not None:
        for name in before | after:
            if name in before and name in after:
                yield from differences(before[name], after[name], f"{path}[{name}]")
            else:
                yield Difference(f"{path}[{name}]", before.get(name), after.get(name))
        orders = [name for name in before if name in after], [name for name in after if name in before]
        if orders[0] != orders[1]:
            yield Difference(f"order of {path}", *orders)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, (was, becomes) in enumerate(zip(old, new, strict=True)):
            yield from differences(was, becomes, f"{path}[{place}]")
    else:
        yield Difference(path, old, new)


def _by_name(items: Any) -> dict[str, Any] | None:
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(i, dict) and isinstance(i.get("name"), str) for i in items):
        return None
    named = {item["name"]: {key: part for key, part in item.items() if key != "name"} for item in items}
    return named if len(named) == len(items) else None


def _shown(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value and " " not in value
    written = value if is_plain else json.dumps(value, ensure_ascii=False)
    return written if len(written) <= _VALUE_CHARS else f"({len(written):,} characters)"
