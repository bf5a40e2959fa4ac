"""The writes: their arguments, the object that each names, and what an approval says of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from app.domain.json_types import Json
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, name_in
from app.toolsets.builtin.kubernetes.writes import edits, free_form
from app.toolsets.builtin.kubernetes.writes.change import Draft, Write
from app.toolsets.builtin.kubernetes.writes.cluster import Place
from app.toolsets.builtin.kubernetes.writes.deletion import delete_pod
from app.toolsets.builtin.kubernetes.writes.documents import manifest_in, patch_in
from app.toolsets.builtin.kubernetes.writes.rollback import rollback
from app.toolsets.builtin.operations import Operation, PreparedWrite, integer, object_schema, text

_MAX_COUNT = 2**31 - 1
_MAX_DOCUMENT_CHARS = 32_000

# The namespace is required wherever there is one, so that rules and whoever approves see it.
_PLACE = {"name": text("Its name"), "namespace": text("Its namespace")}
_ANY_PLACE = {"namespace": text("Its namespace. Leave out only for a cluster-wide object")}
_ROLLED = {"kind": text("Its kind", enum=["deployment", "statefulset", "daemonset"]), **_PLACE}
_CONTAINER = {**_ROLLED, "container": text("Needed if the pod has several")}
_NODE = {"name": text("The node's name")}
_SCALE = {
    "kind": text("Its kind", enum=["deployment", "statefulset", "replicaset"]),
    **_PLACE,
    "replicas": integer("The new count", 0, _MAX_COUNT),
    "current_replicas": integer("Change nothing unless this is still the count", 0, _MAX_COUNT),
}
_ROLLBACK = {**_ROLLED, "to_revision": integer("Default: the revision before the current one", 1, _MAX_COUNT)}
_IMAGE = {**_CONTAINER, "image": text("With its tag or digest", pattern=r"^\S*$", maxLength=1_000)}
_QUANTITY = text("Such as 500m or 512Mi. `none` removes it", pattern=r"^(none|[0-9.]+[A-Za-z]{0,2})?$", maxLength=40)
_PATCH = {
    "kind": text("Resource type, such as deployment, configmap or a custom one"),
    "name": text("Its name"),
    **_ANY_PLACE,
    "patch": text("The patch, as JSON or YAML", maxLength=_MAX_DOCUMENT_CHARS),
    "type": text("Default: strategic, which custom resources do not take", enum=["strategic", "merge", "json"]),
}
_APPLY = {"manifest": text("One object, as YAML or JSON", maxLength=_MAX_DOCUMENT_CHARS), **_ANY_PLACE}


@dataclass(frozen=True)
class _Kind:
    """One kind of write."""

    description: str
    schema: Json
    draft: Draft
    # Says what a call does to its place. May raise `InvalidArguments`.
    describe: Callable[[Place, Json], str]
    # Where the arguments name none.
    object_kind: str = ""


def _describe_scale(place: Place, given: Json) -> str:
    condition = f", if it has {given['current_replicas']}" if "current_replicas" in given else ""
    return f"Scale {place} to {given['replicas']} replicas{condition}"


def _describe_rollback(place: Place, given: Json) -> str:
    revision = f"revision {given['to_revision']}" if "to_revision" in given else "its previous revision"
    return f"Roll {place} back to {revision}"


def _describe_settings(place: Place, given: Json) -> str:
    settings = ", ".join(f"{key}={given[key]}" for key in ("image", *edits.RESOURCES) if key in given)
    if not settings:
        raise InvalidArguments(f"give at least one of {', '.join(edits.RESOURCES)}")
    container = f"container {name_in(given, 'container')} of " if "container" in given else ""
    return f"Set {settings} for {container}{place}"


def _describe_patch(place: Place, given: Json) -> str:
    patch_in(given)
    return f"Patch {place} with a {given.get('type', 'strategic')} patch"


_WRITES = {
    "restart": _Kind(
        "Restart a workload's pods by a rolling update.",
        object_schema(_ROLLED, *_ROLLED),
        edits.restart,
        lambda place, _: f"Restart {place}",
    ),
    "scale": _Kind(
        "Set a workload's number of replicas.",
        object_schema(_SCALE, "kind", *_PLACE, "replicas"),
        edits.scale,
        _describe_scale,
    ),
    "rollback": _Kind(
        "Roll a workload back to an earlier revision.", object_schema(_ROLLBACK, *_ROLLED), rollback, _describe_rollback
    ),
    "delete_pod": _Kind(
        "Delete one pod. Its controller, if it has one, replaces it.",
        object_schema(_PLACE, *_PLACE),
        delete_pod,
        lambda place, _: f"Delete {place}",
        "pod",
    ),
    "set_image": _Kind(
        "Set the image of one container of a workload.",
        object_schema(_IMAGE, *_ROLLED, "image"),
        edits.set_image,
        _describe_settings,
    ),
    "set_resources": _Kind(
        "Set the CPU and memory requests and limits of one container of a workload. Those left out stay.",
        object_schema(_CONTAINER | dict.fromkeys(edits.RESOURCES, _QUANTITY), *_ROLLED),
        edits.set_resources,
        _describe_settings,
    ),
    "patch": _Kind(
        "Change some fields of one object.",
        object_schema(_PATCH, "kind", "name", "patch"),
        free_form.patch,
        _describe_patch,
    ),
    "apply": _Kind(
        "Create one object from a manifest, or update it by a server-side apply.",
        object_schema(_APPLY, "manifest"),
        free_form.apply,
        lambda place, _: f"Apply a manifest for {place}",
    ),
    "cordon": _Kind(
        "Keep new pods off a node. Its pods stay.",
        object_schema(_NODE, "name"),
        edits.cordon,
        lambda place, _: f"Cordon {place}",
        "node",
    ),
    "uncordon": _Kind(
        "Let new pods onto a cordoned node.",
        object_schema(_NODE, "name"),
        edits.uncordon,
        lambda place, _: f"Uncordon {place}",
        "node",
    ),
}


def write_operations(kubectl: Kubectl, offered: tuple[str, ...]) -> list[Operation]:
    def prepare(kind: _Kind, arguments: Json) -> PreparedWrite:
        place = _place(kubectl, {"kind": kind.object_kind} | arguments)
        write = Write(kubectl, place, arguments, kind.draft, offered)
        return PreparedWrite(kind.describe(place, arguments), write.plan, write.run)

    return [
        Operation(name, kind.description, kind.schema, partial(prepare, kind), "write")
        for name, kind in _WRITES.items()
        if name in offered
    ]


def _place(kubectl: Kubectl, arguments: Json) -> Place:
    names = arguments
    if "manifest" in arguments:
        manifest = manifest_in(arguments)
        group, _, version = manifest["apiVersion"].rpartition("/")
        names = {"kind": f"{manifest['kind']}.{version}.{group}", "name": manifest["metadata"]["name"]}
    return Place(name_in(names, "kind"), name_in(names, "name"), kubectl.written_namespace(arguments))
