"""Deletes the pod that was planned, and never another that has taken its name."""

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.writes.change import Change
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place, Request, answer_of
from app.toolsets.builtin.kubernetes.writes.warnings import controller_of


async def delete_pod(cluster: Cluster, place: Place, _: Json) -> Change:
    live = await cluster.get(place)
    uid, owner = live["metadata"]["uid"], controller_of(live)
    shown = {"pod": f"{place.name} (UID {uid})"}
    # Only `--raw` sends preconditions.
    path = f"/api/v1/namespaces/{place.namespace}/pods/{place.name}"
    options = {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}}
    request = Request(["delete", f"--raw={path}", "--filename=-"], options)
    if live["metadata"].get("deletionTimestamp"):
        return Change(live, shown, shown, request, "", unchanged="is already being deleted")
    # The server reads the body's options, and the query's only if a proxy has dropped the body.
    dry_run = Request(["delete", f"--raw={path}?dryRun=All", "--filename=-"], options | {"dryRun": ["All"]})
    answer_of(await cluster.send(dry_run, live))
    node = live["spec"].get("nodeName")
    summary = f"Deletes 1 pod ({live['status'].get('phase', 'Unknown')}{f', on {node}' if node else ''})."
    if owner is None:
        warnings = ("It has no controller, so nothing will replace it.",)
        return Change(live, shown, {}, request, summary, {"controller": None}, warnings)
    summary += f" {owner['kind']} {owner['name']} controls it."
    return Change(live, shown, {}, request, summary, {"controller": owner["uid"]})
