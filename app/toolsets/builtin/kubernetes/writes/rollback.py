"""Puts back the pod template of an earlier revision, which the plan pins."""

from copy import deepcopy
from dataclasses import replace

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.writes.change import Change
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place
from app.toolsets.builtin.kubernetes.writes.edits import arguments_for, edit, refuse_if_paused
from app.toolsets.builtin.kubernetes.writes.warnings import controller_of

_REVISION = "deployment.kubernetes.io/revision"
_CAUSE = "kubernetes.io/change-cause"


async def rollback(cluster: Cluster, place: Place, arguments: Json) -> Change:
    live = await cluster.get(place)
    refuse_if_paused(place, live)
    history = await _history(cluster, place, live)
    current = _current(live, history)
    number = arguments.get("to_revision") or max(history.keys() - {current}, default=None)
    if number not in history:
        kept = ", ".join(map(str, sorted(history))) or "none"
        raise PlanFailed(f"{place} has no {f'revision {number}' if number else 'earlier revision'}. It has: {kept}.")
    wanted = deepcopy(live)
    if number != current:
        wanted["spec"]["template"] = _template(history[number])
        if cause := history[number]["metadata"].get("annotations", {}).get(_CAUSE):
            wanted["metadata"].setdefault("annotations", {})[_CAUSE] = cause
        else:
            wanted["metadata"].get("annotations", {}).pop(_CAUSE, None)
    inverse = ("rollback", arguments_for(place, to_revision=current)) if current else None
    summary = f"Rolls back from {f'revision {current}' if current else 'its newest template'} to revision {number}."
    change = await edit(cluster, place, live, wanted, summary, inverse)
    pins = {"current revision": current, "revision to restore": [number, history[number]["metadata"]["uid"]]}
    return replace(change, pins=pins, unchanged=f"already has the template of revision {number}")


async def _history(cluster: Cluster, place: Place, live: Json) -> dict[int, Json]:
    kind = "replicasets.apps" if live["kind"] == "Deployment" else "controllerrevisions.apps"
    selector = ",".join(f"{key}={value}" for key, value in live["spec"]["selector"].get("matchLabels", {}).items())
    history = {}
    for record in await cluster.items(kind, *place.scope, f"--selector={selector}"):
        number = str(record.get("revision") or record["metadata"].get("annotations", {}).get(_REVISION))
        if number.isdecimal() and (controller_of(record) or {}).get("uid") == live["metadata"]["uid"]:
            history[int(number)] = record
    return history


def _current(live: Json, history: dict[int, Json]) -> int | None:
    """The highest revision, unless the controller has yet to record the latest change."""
    alike = [number for number, record in history.items() if _template(record) == live["spec"]["template"]]
    is_recorded = live.get("status", {}).get("observedGeneration", 0) >= live["metadata"]["generation"]
    return max(alike or (history if is_recorded else ()), default=None)


def _template(record: Json) -> Json:
    template: Json = deepcopy(record.get("data", record)["spec"]["template"])
    template.pop("$patch", None)
    if record["kind"] == "ReplicaSet":
        template["metadata"].get("labels", {}).pop("pod-template-hash", None)
    return template
