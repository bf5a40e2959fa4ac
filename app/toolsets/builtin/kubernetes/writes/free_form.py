"""Writes that can set any field: a patch, and a manifest. Each is sent for one version of the object."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.writes.change import Change, pods_touched, rehearse
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place, Request
from app.toolsets.builtin.kubernetes.writes.diff import changed_fields, essence
from app.toolsets.builtin.kubernetes.writes.documents import manifest_in, patch_in
from app.toolsets.builtin.kubernetes.writes.edits import arguments_for, patch_request
from app.toolsets.builtin.kubernetes.writes.hiding import holds_secret, masked
from app.toolsets.builtin.kubernetes.writes.json_patch import operations, tests_of
from app.toolsets.builtin.kubernetes.writes.warnings import deletes_volumes

_UNSETTLED = "(set by the server)"
_NAMED_FIELDS = 5
_FROM_INPUT = ("--filename=-", "--field-manager=inquest")
# Fields that are known to take their old value back. A claim's size, or a Service's address, does not.
_REVERSIBLE = {
    **dict.fromkeys(["Deployment", "DaemonSet", "CronJob", "Ingress", "NetworkPolicy"], ("spec.",)),
    **dict.fromkeys(["HorizontalPodAutoscaler", "PodDisruptionBudget", "ResourceQuota"], ("spec.",)),
    **dict.fromkeys(["ConfigMap", "Secret"], ("data.", "binaryData.")),
    "StatefulSet": ("spec.template.", "spec.replicas", "spec.updateStrategy.", "spec.minReadySeconds"),
    "Service": ("spec.selector.",),
    "Node": ("spec.unschedulable",),
}


async def patch(cluster: Cluster, place: Place, arguments: Json) -> Change:
    body, type = await asyncio.to_thread(patch_in, arguments), arguments.get("type", "strategic")
    live = await cluster.get(place)

    def request(version: Json) -> Request:
        if type != "json":
            return patch_request(place, _for_version(body, version), type=type)
        same = [{"op": "add", "path": f"/metadata/{key}", "value": value} for key, value in version.items()]
        return patch_request(place, [*tests_of(live), *body, *same], type=type)

    # Where a JSON patch's values will land is not known beforehand, so errors hide them all.
    sent = {"stringData": {"token": [step.get("value") for step in body]}} if type == "json" else body
    return await _update(cluster, place, live, request, sent | {"kind": live["kind"]})


async def apply(cluster: Cluster, place: Place, arguments: Json) -> Change:
    manifest = await asyncio.to_thread(manifest_in, arguments)
    live = await cluster.get(place, "--ignore-not-found")
    if not live:
        return await _create(cluster, place, manifest)
    words = ["apply", "--server-side", "--force-conflicts", *_FROM_INPUT, *place.scope]
    return await _update(
        cluster, place, live, lambda version: Request(words, _for_version(manifest, version)), manifest
    )


def _for_version(body: Json, version: Json) -> Json:
    return body | {"metadata": body.get("metadata", {}) | version}


async def _update(cluster: Cluster, place: Place, live: Json, request: Callable[[Json], Request], sent: Json) -> Change:
    result, after, warnings = await _rehearse_twice(cluster, place, live, request({}), sent)
    before = essence(live)
    fields = changed_fields(before, after)
    more = f" and {len(fields) - _NAMED_FIELDS} more" if len(fields) > _NAMED_FIELDS else ""
    summary = f"Changes {', '.join(fields[:_NAMED_FIELDS])}{more}.{pods_touched(before, after, live)}"
    version = {"uid": live["metadata"]["uid"], "resourceVersion": result["metadata"]["resourceVersion"]}
    inverse = await asyncio.to_thread(_inverse, place, live, after, fields)
    return Change(live, before, after, request(version), summary, {}, (*warnings,), inverse, sent=sent)


async def _create(cluster: Cluster, place: Place, manifest: Json) -> Change:
    request = Request(["create", *_FROM_INPUT, *place.scope], manifest)
    _, after, warnings = await _rehearse_twice(cluster, place, {}, request, manifest)
    pins = {"namespace or cluster": await _landmark(cluster, place)}
    summary = f"Creates a {after['kind']}."
    return Change({}, {}, after, request, summary, pins, (*warnings,), sent=manifest)


async def _landmark(cluster: Cluster, place: Place) -> str | None:
    """A new object has no UID to pin, so this is that of the first thing beside it that may be read."""
    landmarks = [Place("namespace", place.namespace or "kube-system")]
    if place.namespace:
        landmarks += [Place("serviceaccount", "default", place.namespace)]
        landmarks += [Place("configmap", "kube-root-ca.crt", place.namespace)]
    for landmark in landmarks:
        with suppress(PlanFailed):
            return str((await cluster.get(landmark))["metadata"]["uid"])
    return None


async def _rehearse_twice(
    cluster: Cluster, place: Place, live: Json, request: Request, sent: Json
) -> tuple[Json, Json, list[str]]:
    """What differs between two dry runs, such as a generated name, would make every plan stale."""
    first, _ = await rehearse(cluster, place, live, request, sent)
    second, warnings = await rehearse(cluster, place, live, request, sent)
    after = _settled(essence(first), essence(second))
    if after["kind"] == "Service":
        _mark_allocations(after["spec"], orjson.dumps([request.body, live.get("spec")]).decode())
    return second, after, warnings


def _settled(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return {key: _settled(part, second[key]) for key, part in first.items()}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return list(map(_settled, first, second))
    return first if first == second else _UNSETTLED


def _mark_allocations(spec: Json, stated: str) -> None:
    """A dry run makes up a Service's address and node ports."""
    if "clusterIP" in spec and f'"{spec["clusterIP"]}"' not in stated:
        spec["clusterIP"] = spec["clusterIPs"] = _UNSETTLED
    for port in spec.get("ports", ()):
        if "nodePort" in port and str(port["nodePort"]) not in stated:
            port["nodePort"] = _UNSETTLED


def _inverse(place: Place, live: Json, after: Json, fields: list[str]) -> tuple[str, Json] | None:
    reversible = ("metadata.labels.", "metadata.annotations.", *_REVERSIBLE.get(live["kind"], ()))
    if not all(path.startswith(reversible) for path in fields):
        return None
    if live["kind"] == "StatefulSet" and deletes_volumes(live, after["spec"]["replicas"]):
        return None
    steps = list(operations(masked(after), masked(essence(live))))
    if holds_secret(steps):
        return None
    return "patch", arguments_for(place, type="json", patch=orjson.dumps(steps).decode())
