"""Who last wrote to each object, from its managed fields. kubectl prints no value of the object itself."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Sequence

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.kubernetes.objects import Found, printed_by, seconds_of, some_of
from app.toolsets.builtin.kubernetes.timeline.moment import Moment, named

_METADATA = ("namespace", "name", "creationTimestamp", "deletionTimestamp", "managedFields")
_LINE = "{.kind}" + "".join(f'{{"\\t"}}{{.metadata.{key}}}' for key in _METADATA) + '{"\\n"}'
_OUTPUT = f"--output=jsonpath={{range .items[*]}}{_LINE}{{end}}"
_FIELDS_NAMED = 6


async def find_metadata(kubectl: Kubectl, kinds: Sequence[str], namespace: Sequence[str]) -> Found:
    printed, error = await printed_by(kubectl, ",".join(kinds), *namespace, _OUTPUT, "--show-managed-fields")
    return Found(await asyncio.to_thread(_parsed, printed), error)


def _parsed(printed: str) -> list[Json]:
    items = []
    for kind, *values in (line.split("\t") for line in printed.split("\n")):
        # Only a name can hold a tab or a line break, and only one of RBAC's.
        if len(values) == len(_METADATA):
            metadata = dict(zip(_METADATA, values, strict=True))
            # An aggregated API may give null.
            metadata |= {key: "" for key in _METADATA[2:] if metadata[key] in ("null", "<nil>")}
            items.append(
                {"kind": kind, "metadata": metadata | {"managedFields": json.loads(metadata["managedFields"] or "[]")}}
            )
    return items


def writes(objects: Iterable[Json], *, with_namespace: bool) -> Iterator[Moment]:
    for each in objects:
        metadata, group = each["metadata"], f"{each['kind']} changes"
        name, created = named(each["kind"], metadata, with_namespace=with_namespace), metadata["creationTimestamp"]
        entries = [it for it in metadata["managedFields"] if "time" in it and it.get("subresource") != "status"]
        if created:
            by = some_of((_manager(entry) for entry in entries if entry["time"] <= created), _FIELDS_NAMED)
            yield Moment(seconds_of(created), f"{name} created{by and f' by {by}'}", group)
        for entry in entries:
            if entry["time"] > created:
                fields = some_of(_owned(entry.get("fieldsV1", {})), _FIELDS_NAMED)
                yield Moment(
                    seconds_of(entry["time"]), f"{name} changed by {_manager(entry)}, owner of {fields}", group
                )
        if deleted := metadata["deletionTimestamp"]:
            yield Moment(seconds_of(deleted), f"{name} is being deleted", group)


def _manager(entry: Json) -> str:
    return str(entry.get("manager", "unknown"))


def _owned(fields: Json) -> Iterator[str]:
    """Two levels deep, the metadata last."""
    for key in sorted(fields, key="f:metadata".__eq__):
        inner = [f".{name[2:]}" for name in fields[key] if name.startswith("f:")]
        yield from (key[2:] + name for name in inner or [""])
