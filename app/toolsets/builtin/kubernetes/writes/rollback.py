"""Puts back the pod template of an earlier revision, which the plan pins."""

from copy import deepcopy
from dataclasses import replace

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.revisions import CAUSE, numbers_of, records_kind, template_of
from app.toolsets.builtin.kubernetes.writes.change import Change
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place
from app.toolsets.builtin.kubernetes.writes.edits import arguments_for, edit, refuse_if_paused
from app.toolsets.builtin.kubernetes.writes.warnings import controller_of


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
        wanted["spec"]["template"] = template_of(history[number])
        if cause := history[number]["metadata"].get("annotations", {}).get(CAUSE):
            wanted["metadata"].setdefault("annotations", {})[CAUSE] = cause
        else:
            wanted["metadata"].get("annotations", {}).pop(CAUSE, None)
    inverse = ("rollback", arguments_for(place, to_revision=current)) if current else None
    summary = f"Rolls back from {f'revision {current}' if current else 'its newest template'} to revision {number}."
    change = await edit(cluster, place, live, wanted, summary, inverse)
    pins = {"current revision": current, "revision to restore": [number, history[number]["metadata"]["uid"]]}
    return replace(change, pins=pins, unchanged=f"already has the template of revision {number}")


async def _history(cluster: Cluster, place: Place, live: Json) -> dict[int, Json]:
    selector = ",".join(f"{key}={value}" for key, value in live["spec"]["selector"].get("matchLabels", {}).items())
    history = {}
    for record in await cluster.items(records_kind(live), *place.scope, f"--selector={selector}"):
        if (numbers := numbers_of(record)) and (controller_of(record) or {}).get("uid") == live["metadata"]["uid"]:
            history[numbers[-1]] = record
    return history


def _current(live: Json, history: dict[int, Json]) -> int | None:
    """The highest revision, unless the controller has yet to record the latest change."""
    alike = [number for number, record in history.items() if template_of(record) == live["spec"]["template"]]
    is_recorded = live.get("status", {}).get("observedGeneration", 0) >= live["metadata"]["generation"]
    return max(alike or (history if is_recorded else ()), default=None)
