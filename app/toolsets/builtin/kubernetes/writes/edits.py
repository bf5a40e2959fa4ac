"""Writes that set known fields. Each is a JSON patch whose tests pass over a change of status."""

from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

from app.domain.json_types import Json
from app.tools.tool import PlanFailed
from app.toolsets.builtin.kubernetes.writes.change import Change, pods, pods_touched, rehearse
from app.toolsets.builtin.kubernetes.writes.cluster import Cluster, Place, Request
from app.toolsets.builtin.kubernetes.writes.diff import changed_fields, essence
from app.toolsets.builtin.kubernetes.writes.json_patch import operations, tests_of
from app.toolsets.builtin.kubernetes.writes.warnings import deletes_volumes

# By argument: the part of `resources`, and the key in it.
RESOURCES = {f"{name}_{part}": (f"{part}s", name) for name in ("cpu", "memory") for part in ("request", "limit")}
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def patch_request(place: Place, body: object, *flags: str, type: str = "json") -> Request:
    return Request(
        ["patch", *place.words, f"--type={type}", "--patch-file=/dev/stdin", "--field-manager=inquest", *flags], body
    )


async def edit(
    cluster: Cluster, place: Place, live: Json, wanted: Json, summary: str, inverse: tuple[str, Json] | None = None
) -> Change:
    """Makes the object `wanted`, as long as its spec and annotations are still those of `live`."""
    before, steps = essence(live), list(operations(live, wanted))
    result, warnings = await rehearse(cluster, place, live, patch_request(place, steps), {}) if steps else (live, [])
    after = essence(result)
    # What a webhook adds to the change, the inverse would not take back.
    if not set(changed_fields(before, after)) <= set(changed_fields(before, essence(wanted))):
        inverse = None
    request = patch_request(place, tests_of(live, "/spec", "/metadata/annotations") + steps)
    return Change(live, before, after, request, summary + pods_touched(before, after, live), {}, (*warnings,), inverse)


def refuse_if_paused(place: Place, live: Json) -> None:
    if live["spec"].get("paused"):
        raise PlanFailed(f"{place} is paused. Its rollout must be resumed first.")


def arguments_for(place: Place, **more: object) -> Json:
    return {
        "kind": place.kind,
        "name": place.name,
        **({"namespace": place.namespace} if place.namespace else {}),
        **more,
    }


async def restart(cluster: Cluster, place: Place, _: Json) -> Change:
    live = await cluster.get(place)
    refuse_if_paused(place, live)
    wanted = deepcopy(live)
    annotations = wanted["spec"]["template"].setdefault("metadata", {}).setdefault("annotations", {})
    annotations[_RESTARTED_AT] = datetime.now(UTC).isoformat(timespec="milliseconds")
    change = await edit(cluster, place, live, wanted, "Restarts the workload.")
    change.after["spec"]["template"]["metadata"].setdefault("annotations", {})[_RESTARTED_AT] = (
        "(the time of the write)"
    )
    return change


async def scale(cluster: Cluster, place: Place, arguments: Json) -> Change:
    """Through the `scale` subresource, which is all that many roles allow."""
    live = await cluster.get(place)
    old, new = live["spec"]["replicas"], arguments["replicas"]
    if arguments.get("current_replicas", old) != old:
        raise PlanFailed(f"{place} has {old} replicas, not {arguments['current_replicas']}.")
    steps = [{"op": "add", "path": "/spec/replicas", "value": new}]
    result, warnings = await rehearse(cluster, place, {}, patch_request(place, steps, "--subresource=scale"), {})
    new = result["spec"].get("replicas", 0)
    # A Scale leaves out a count of 0.
    tests = tests_of({"metadata": live["metadata"], "spec": {"replicas": old or None}}, "/spec/replicas")
    loses_data = deletes_volumes(live, new)
    return Change(
        live,
        {"spec": {"replicas": old}},
        {"spec": {"replicas": new}},
        patch_request(place, tests + steps, "--subresource=scale"),
        f"Scales from {old} to {new} replicas. It {'starts' if new > old else 'stops'} {pods(abs(new - old))}.",
        {"deletion of volumes": loses_data},
        (*warnings,),
        None if loses_data else ("scale", arguments_for(place, replicas=old)),
    )


async def set_image(cluster: Cluster, place: Place, arguments: Json) -> Change:
    live = await cluster.get(place)
    wanted = deepcopy(live)
    container = _container(place, wanted, arguments)
    inverse = "set_image", arguments_for(place, container=container["name"], image=container["image"])
    container["image"] = arguments["image"]
    return await edit(cluster, place, live, wanted, f"Sets the image of container {container['name']}.", inverse)


async def set_resources(cluster: Cluster, place: Place, arguments: Json) -> Change:
    live = await cluster.get(place)
    wanted = deepcopy(live)
    container = _container(place, wanted, arguments)
    earlier = arguments_for(place, container=container["name"])
    resources = container.setdefault("resources", {})
    for argument, (part, name) in RESOURCES.items():
        if argument in arguments:
            earlier[argument] = resources.get(part, {}).pop(name, "none")
            if arguments[argument] != "none":
                resources.setdefault(part, {})[name] = arguments[argument]
    summary = f"Sets the resources of container {container['name']}."
    return await edit(cluster, place, live, wanted, summary, ("set_resources", earlier))


def _container(place: Place, workload: Json, arguments: Json) -> Json:
    pod = workload["spec"]["template"]["spec"]
    containers: dict[str, Json] = {each["name"]: each for each in (*pod["containers"], *pod.get("initContainers", ()))}
    name = arguments.get("container", pod["containers"][0]["name"] if len(pod["containers"]) == 1 else None)
    if name not in containers:
        raise PlanFailed(f"Give one container of {place}: {', '.join(containers)}.")
    return containers[name]


async def cordon(cluster: Cluster, place: Place, _: Json) -> Change:
    live = await cluster.get(place)
    wanted = live | {"spec": live["spec"] | {"unschedulable": True}}
    words = ["get", "pods", "--all-namespaces", f"--field-selector=spec.nodeName={place.name}", "--output=name"]
    listed = await cluster.send(Request(words))
    count = len(listed.output.split())
    staying = "Its pods, which could not be counted, stay." if listed.code else f"It keeps its {pods(count)}."
    summary = f"Keeps new pods off the node. {staying}"
    change = await edit(cluster, place, live, wanted, summary, ("uncordon", {"name": place.name}))
    return replace(change, unchanged="is already cordoned")


async def uncordon(cluster: Cluster, place: Place, _: Json) -> Change:
    live = await cluster.get(place)
    wanted = live | {"spec": {key: part for key, part in live["spec"].items() if key != "unschedulable"}}
    change = await edit(cluster, place, live, wanted, "Lets new pods onto the node.", ("cordon", {"name": place.name}))
    return replace(change, unchanged="is not cordoned")
