"""`kubernetes_health`: a workload with its pods, its latest revision, what it leans on, and its warnings."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

from app.domain.json_types import Json
from app.tools.tool import Outcome
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, object_in
from app.toolsets.builtin.kubernetes.objects import Found, NotFound, find, selector_of, some_of, unread_notes
from app.toolsets.builtin.kubernetes.pod_states import is_ready, pod_states, reason_of
from app.toolsets.builtin.kubernetes.revisions import numbers_of, records_kind
from app.toolsets.builtin.kubernetes.timeline.events import happenings
from app.toolsets.builtin.kubernetes.timeline.rollouts import rollouts
from app.toolsets.builtin.kubernetes.writes.warnings import controller_of
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.operations import Operation, Prepared, object_schema, text

_MOST_WARNINGS, _MOST_NODES = 15, 10
_NEIGHBOURS = "services,horizontalpodautoscalers.v2.autoscaling,persistentvolumeclaims"
_ARGUMENTS = {
    "kind": text("Its kind", enum=["deployment", "statefulset", "daemonset"]),
    "name": text("Its name"),
    "namespace": text("Its namespace"),
}


def health_operation(kubectl: Kubectl) -> Operation:
    description = (
        "A workload's health in one call: its pods' states and why they restart, its latest revision's diff, its "
        "services, autoscaler, volumes and nodes, and its warnings."
    )
    return Operation("health", description, object_schema(_ARGUMENTS, "kind", "name"), partial(_prepare, kubectl))


def _prepare(kubectl: Kubectl, arguments: Json) -> Prepared:
    target, namespace = object_in(arguments), kubectl.namespace(arguments)

    async def run() -> Outcome:
        try:
            (workload,) = (await find(kubectl, target, *namespace)).whole()
            selector = selector_of(workload)
        except NotFound as error:
            return Outcome("failure", str(error))
        selected, records, neighbours, warnings = await asyncio.gather(
            find(kubectl, "pods", selector, *namespace),
            find(kubectl, records_kind(workload), selector, *namespace),
            find(kubectl, _NEIGHBOURS, *namespace),
            find(kubectl, "events", "--field-selector=type=Warning", *namespace),
        )
        pods = Found([pod for pod in selected.items if _owns(workload, pod)], selected.error)
        nodes = await _nodes(kubectl, pods.items)
        lines = _report(workload, pods, records, neighbours, warnings, nodes)
        return Outcome("success", await asyncio.to_thread("\n".join, lines))

    return Prepared(f"health of {kubectl.describe(['get', target, *namespace])}", run)


def _owns(workload: Json, part: Json) -> bool:
    """Another workload's pods can have the same labels."""
    owner, own = controller_of(part) or {}, workload["metadata"]
    replica_set = f"{own['name']}-{part['metadata'].get('labels', {}).get('pod-template-hash')}"
    is_its_replica_set = workload["kind"] == "Deployment" and owner.get("name") == replica_set
    return bool(owner.get("uid") == own["uid"] or is_its_replica_set)


async def _nodes(kubectl: Kubectl, pods: Sequence[Json]) -> Found:
    names = dict.fromkeys(pod["spec"].get("nodeName") for pod in sorted(pods, key=is_ready))
    chosen = [f"node/{name}" for name in names if name][:_MOST_NODES]
    return await find(kubectl, *chosen) if chosen else Found([])


def _report(
    workload: Json, pods: Found, records: Found, neighbours: Found, warnings: Found, nodes: Found
) -> Iterator[str]:
    yield _progress(workload)
    yield from _conditions(workload)
    own_records = [record for record in records.items if _owns(workload, record)]
    if history := list(rollouts(own_records, with_namespace=False)):
        yield f"Latest revision: {history[-1]}"
    if pods.items:
        yield "Pods, with the figures of the first in each state:"
        yield pod_states(pods.items, {it["metadata"]["name"]: n for it in own_records for n in numbers_of(it)})
    elif not pods.error:
        yield "It has no pods."
    yield from _services(workload, neighbours)
    scalers, claims = _scalers(workload, neighbours), _claims(pods.items, neighbours)
    yield from map(_scaler_line, scalers)
    if unbound := [it for it in claims if it["status"].get("phase") != "Bound"]:
        yield "Unbound claims: " + some_of((f"{it['metadata']['name']} {it['status']['phase']}" for it in unbound), 5)
    yield from filter(None, map(_node_line, nodes.items))
    if (used := len({pod["spec"].get("nodeName") for pod in pods.items} - {None})) > _MOST_NODES:
        yield f"[Only {_MOST_NODES} of its {used:,} nodes were looked at, those of unready pods first.]"
    if not warnings.error:
        yield _warnings(warnings, [workload, *own_records, *pods.items, *scalers, *claims], own_records)
    yield from unread_notes([pods, records, neighbours, warnings, nodes])


def _progress(workload: Json) -> str:
    metadata, spec, status = workload["metadata"], workload["spec"], workload.get("status", {})
    wanted = spec.get("replicas", status.get("desiredNumberScheduled", 0))
    ready = status.get("readyReplicas", status.get("numberReady", 0))
    updated = status.get("updatedReplicas", status.get("updatedNumberScheduled", 0))
    told = f"{workload['kind'].lower()}/{metadata['name']} in {metadata['namespace']}: "
    told += f"{wanted} wanted, {ready} ready, {updated} up to date."
    if status.get("observedGeneration", 0) < metadata["generation"]:
        told += " Its controller has not yet seen its latest change."
    return told + " It is paused." * bool(spec.get("paused"))


def _conditions(workload: Json) -> Iterator[str]:
    for each in workload.get("status", {}).get("conditions", ()):
        yield f"{each['type']}={each['status']} since {each.get('lastTransitionTime')}: {reason_of(each)}"


def _services(workload: Json, neighbours: Found) -> Iterator[str]:
    labels, told = workload["spec"]["template"]["metadata"].get("labels", {}), []
    for service in neighbours.of_kind("Service"):
        if (selector := service["spec"].get("selector")) and selector.items() <= labels.items():
            ports = ", ".join(f"{port['port']} to {port['targetPort']}" for port in service["spec"].get("ports", ()))
            told.append(service["metadata"]["name"] + (ports and f" (port {ports})"))
    if told:
        yield f"Services that select it: {some_of(told, 10)}"
    elif not neighbours.error:
        yield "No Service selects its pod template."


def _scalers(workload: Json, neighbours: Found) -> list[Json]:
    target = {"kind": workload["kind"], "name": workload["metadata"]["name"]}.items()
    return [
        it for it in neighbours.of_kind("HorizontalPodAutoscaler") if target <= it["spec"]["scaleTargetRef"].items()
    ]


def _scaler_line(scaler: Json) -> str:
    spec, status = scaler["spec"], scaler.get("status", {})
    odd = [it for it in status.get("conditions", ()) if (it["status"] == "True") == (it["type"] == "ScalingLimited")]
    told = f"Autoscaler {scaler['metadata']['name']}: {spec.get('minReplicas', 1)} to {spec['maxReplicas']}"
    return "; ".join([f"{told}, wants {status.get('desiredReplicas', 0)}", *map(reason_of, odd)])


def _claims(pods: Sequence[Json], neighbours: Found) -> list[Json]:
    volumes = (volume for pod in pods for volume in pod["spec"].get("volumes", ()))
    names = {volume.get("persistentVolumeClaim", {}).get("claimName") for volume in volumes}
    return [claim for claim in neighbours.of_kind("PersistentVolumeClaim") if claim["metadata"]["name"] in names]


def _node_line(node: Json) -> str:
    conditions = node.get("status", {}).get("conditions", ())
    odd = [it for it in conditions if it["status"] != "True" and it["type"] == "Ready"]
    odd += [it for it in conditions if it["status"] == "True" and it["type"] != "Ready"]
    told = [f"{it['type']}={it['status']} since {it.get('lastTransitionTime')}" for it in odd]
    told += ["cordoned"] * bool(node["spec"].get("unschedulable"))
    return f"Node {node['metadata']['name']}: {', '.join(told)}" if told else ""


def _warnings(warnings: Found, parts: Sequence[Json], records: Sequence[Json]) -> str:
    """Also of pods that are gone, which are known by their ReplicaSet's name."""
    names = {(part["kind"], part["metadata"]["name"]) for part in parts}
    makers = {record["metadata"]["name"] for record in records}

    def is_its(about: Json) -> bool:
        kind, name = about.get("kind"), about.get("name", "")
        return (kind, name) in names or (kind == "Pod" and name.rpartition("-")[0] in makers)

    own = happenings((event for event in warnings.items if is_its(event["involvedObject"])), with_namespace=False)
    rows = [Row(str(moment), moment.group) for moment in sorted(own, key=lambda moment: moment.at)]
    if not rows:
        return "No warning events. They usually last an hour."
    return f"Warnings:\n{listing(rows, _MOST_WARNINGS, 'warnings', prefer_last=True)}"
