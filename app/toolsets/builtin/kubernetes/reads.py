"""The Kubernetes tools that only read."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from app.domain.json_types import Json
from app.redaction.capping import CappedOutput
from app.tools.tool import NOTHING_FOUND, InvalidArguments, Outcome
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, flags_from, name_in, object_in
from app.toolsets.builtin.kubernetes.manifest import show_manifest
from app.toolsets.builtin.kubernetes.tables import show_table
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.operations import Operation, Prepared, boolean, integer, object_schema, text

_DEFAULT_LINES = 100
# etcd holds objects of up to 1.5 MiB, and kubectl indents them.
_MANIFEST_HALF_BYTES = 8_000_000
_TABLE_HALF_BYTES = 16_000_000

_KIND = text("Resource type, such as pod, deployment, node or a custom one")
_OBJECT = {"kind": _KIND, "name": text("Its name"), "namespace": text("Its namespace")}
_ANY_NAMESPACE = text("Default: all namespaces")
_SELECTOR = text("Label selector, such as app=web", maxLength=2_000)
_FILTERS = {"contains": CONTAINS, "limit": integer(f"Most lines. Default: {_DEFAULT_LINES}", 1, 2_000)}
_LIST = {
    "kind": _KIND,
    "namespace": _ANY_NAMESPACE,
    "selector": _SELECTOR,
    "field_selector": text("Such as status.phase!=Running", maxLength=2_000),
    **_FILTERS,
}
_GET = {**_OBJECT, "path": text("Only this part, such as spec.template.spec.containers", maxLength=1_000)}
_EVENTS = {
    "namespace": _ANY_NAMESPACE,
    "kind": text("With name, only this object's events"),
    "name": text("The object's name"),
    "warnings_only": boolean("Leave out Normal events"),
    **_FILTERS,
}


def read_operations(kubectl: Kubectl) -> list[Operation]:
    table: list[tuple[str, str, Json, Callable[[Kubectl, Json], Prepared]]] = [
        ("list", "List Kubernetes objects of one kind as a table.", object_schema(_LIST, "kind"), _list),
        ("get", "Get one object's manifest as YAML.", object_schema(_GET, "kind", "name"), _get),
        ("describe", "Describe one object, with its events.", object_schema(_OBJECT, "kind", "name"), _describe),
        ("events", "List recent Kubernetes events, newest last.", object_schema(_EVENTS), _events),
    ]
    return [Operation(name, description, schema, partial(plan, kubectl)) for name, description, schema, plan in table]


def _list(kubectl: Kubectl, arguments: Json) -> Prepared:
    words = ["get", name_in(arguments, "kind"), *kubectl.namespace(arguments, default_all=True), "--output=wide"]
    words += flags_from(arguments, "selector", "field_selector")
    return _prepare_table(kubectl, words, arguments, "objects")


def _get(kubectl: Kubectl, arguments: Json) -> Prepared:
    words = ["get", object_in(arguments), *kubectl.namespace(arguments), "--output=json"]

    async def run() -> Outcome:
        finished = await kubectl.run(words, CappedOutput(_MANIFEST_HALF_BYTES))
        if finished.code != 0:
            # Half a manifest may be half a Secret.
            return replace(finished, output="").outcome("read")
        return await asyncio.to_thread(show_manifest, finished.output, arguments.get("path", ""))

    return Prepared(kubectl.describe(words), run)


def _describe(kubectl: Kubectl, arguments: Json) -> Prepared:
    # kubectl's own description of a Secret prints a service account's token.
    if arguments["kind"].lower().partition(".")[0] in ("secret", "secrets"):
        return _get(kubectl, arguments)
    return prepare_read(kubectl, ["describe", object_in(arguments), *kubectl.namespace(arguments)])


def _events(kubectl: Kubectl, arguments: Json) -> Prepared:
    words = ["events", *kubectl.namespace(arguments, default_all=True)]
    if ("kind" in arguments) != ("name" in arguments):
        raise InvalidArguments("give both kind and name, or neither")
    if "name" in arguments:
        words.append(f"--for={object_in(arguments)}")
    if arguments.get("warnings_only"):
        words.append("--types=Warning")
    return _prepare_table(kubectl, words, arguments, "events")


def _prepare_table(kubectl: Kubectl, words: Sequence[str], arguments: Json, what: str) -> Prepared:
    limit, contains = arguments.get("limit", _DEFAULT_LINES), arguments.get("contains", "")

    async def run() -> Outcome:
        finished = await kubectl.run(words, CappedOutput(_TABLE_HALF_BYTES))
        shown = ""
        if finished.output.strip():
            shown = await asyncio.to_thread(
                show_table, finished.output, limit, contains, what, newest_last=what == "events"
            )
        elif finished.code == 0:
            shown = f"{NOTHING_FOUND} {kubectl.describe(words)} lists no {what}."
        return replace(finished, output=shown).outcome("read")

    return Prepared(kubectl.describe(words), run)


def prepare_read(kubectl: Kubectl, words: Sequence[str]) -> Prepared:
    async def run() -> Outcome:
        return (await kubectl.run(words)).outcome("read")

    return Prepared(kubectl.describe(words), run)
