"""A diff that holds only what changed and the keys that lead to it, so that no other field can alter it."""

import difflib
from collections.abc import Iterator
from typing import Any

import yaml

from app.domain.json_types import Json

# More than a pod template is deep, so that a changed line shows under its keys.
_CONTEXT_LINES = 12
_WRITTEN_METADATA = ("labels", "annotations", "ownerReferences", "finalizers")
_COUNTERS = ("deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision")
_ABSENT: Any = object()


class _Branch(dict[str, Any]):
    """A key on the way to a change. It reads alike whether it is missing, empty or holds other fields."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    _Branch,
    lambda out, part: out.represent_dict(part) if part else out.represent_scalar("tag:yaml.org,2002:null", ""),
)
_Dumper.add_representer(
    str, lambda out, text: out.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def essence(manifest: Json) -> Json:
    """An object without what the server and its controllers keep up: its status, versions and times."""
    metadata = {key: part for key, part in manifest.get("metadata", {}).items() if key in _WRITTEN_METADATA}
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {key: text for key, text in annotations.items() if key not in _COUNTERS}
    return {key: part for key, part in manifest.items() if key != "status"} | {"metadata": metadata}


def changed_parts(before: Json, after: Json) -> tuple[Json, Json]:
    old, new = _Branch(), _Branch()
    for key in sorted(before.keys() | after.keys()):
        was, becomes = before.get(key, _ABSENT), after.get(key, _ABSENT)
        if was != becomes:
            for side, part in zip((old, new), _narrowed(was, becomes), strict=True):
                if part is not _ABSENT:
                    side[key] = part
    return old, new


def _narrowed(was: Any, becomes: Any) -> tuple[Any, Any]:
    # What goes is shown whole. What comes reads the same whether or not another write has made its parent.
    if isinstance(becomes, dict) and (isinstance(was, dict) or (was is _ABSENT and becomes)):
        return changed_parts({} if was is _ABSENT else was, becomes)
    if isinstance(was, dict) and becomes is _ABSENT and was and all(isinstance(v, str) for v in was.values()):
        return changed_parts(was, {})
    named = by_name([] if was is _ABSENT else was, [] if becomes is _ABSENT else becomes)
    if not named or not any(named):
        return was, becomes
    old, new = ([{"name": name, **part} for name, part in side.items()] for side in _changed_items(*named))
    return old or _Branch(), new or _Branch()


def _changed_items(before: Json, after: Json) -> tuple[Json, Json]:
    old, new = changed_parts(before, after)
    return {name: old[name] for name in old if name in before}, {name: new[name] for name in new if name in after}


def by_name(was: Any, becomes: Any) -> tuple[Json, Json] | None:
    """Two lists of named items, such as containers, keyed by name. None for others, or if their order changes."""
    sides = []
    for items in (was, becomes):
        if not isinstance(items, list) or not all(
            isinstance(i, dict) and isinstance(i.get("name"), str) for i in items
        ):
            return None
        sides.append({item["name"]: item for item in items})
    old, new = sides
    is_in_order = [name for name in old if name in new] == [name for name in new if name in old]
    return (old, new) if is_in_order and (len(old), len(new)) == (len(was), len(becomes)) else None


def changed_fields(before: Json, after: Json) -> list[str]:
    """As dotted paths, each as far as the first list."""
    return sorted({path for side in changed_parts(before, after) for path in _paths(side, "")})


def _paths(part: Any, path: str) -> Iterator[str]:
    if isinstance(part, _Branch):
        for key, child in part.items():
            yield from _paths(child, f"{path}.{key}" if path else key)
    else:
        yield path


def unified(before: Json, after: Json, name: str) -> str:
    old, new = (
        yaml.dump(side, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6).splitlines() if side else []
        for side in (before, after)
    )
    return "\n".join(difflib.unified_diff(old, new, f"{name} (now)", f"{name} (after)", n=_CONTEXT_LINES, lineterm=""))
