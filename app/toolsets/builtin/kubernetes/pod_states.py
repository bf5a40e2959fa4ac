"""Says what state a workload's pods are in. Pods in the same state are one line, and the troubled come first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.objects import some_of
from app.toolsets.builtin.listing import Row, listing

_MOST_STATES, _NAMES = 15, 3


def is_ready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def pod_states(pods: Sequence[Json], revisions: dict[str, int]) -> str:
    """`revisions` gives the number of each ReplicaSet or ControllerRevision, by name."""
    alike: defaultdict[tuple[bool, bool, str], list[Json]] = defaultdict(list)
    for pod in pods:
        state = "; ".join(_state(pod, revisions, in_full=False))
        alike[is_ready(pod), not _restarts(pod), state].append(pod)
    rows = []
    for (_, _, state), members in sorted(alike.items(), key=lambda each: each[0]):
        members.sort(key=_restarts, reverse=True)
        names = some_of((pod["metadata"]["name"] for pod in members), _NAMES)
        nodes = some_of(filter(None, (pod["spec"].get("nodeName") for pod in members)), _NAMES)
        told = "; ".join(_state(members[0], revisions, in_full=True))
        rows.append(Row(f"{len(members)}x {told} [{names}{nodes and f' on {nodes}'}]", state))
    return listing(rows, _MOST_STATES, "states of pods")


def reason_of(part: Json, *, in_full: bool = True) -> str:
    """Of a condition or a container's state."""
    said = [part.get("reason"), " ".join(part.get("message", "").split()) if in_full else ""]
    return ": ".join(filter(None, said))


def _statuses(pod: Json) -> list[Json]:
    return [each for key in ("initContainerStatuses", "containerStatuses") for each in pod["status"].get(key, ())]


def _restarts(pod: Json) -> int:
    return sum(each.get("restartCount", 0) for each in _statuses(pod))


def _state(pod: Json, revisions: dict[str, int], *, in_full: bool) -> Iterator[str]:
    """In full, it has the messages, counts and times in which pods of one state differ."""
    metadata, status = pod["metadata"], pod["status"]
    marked, owner = metadata.get("labels", {}).get("controller-revision-hash"), metadata["ownerReferences"][0]["name"]
    revision = revisions.get(marked or owner) or revisions.get(f"{owner}-{marked}")
    phase = "Terminating" if metadata.get("deletionTimestamp") else status.get("phase", "Unknown")
    yield f"{phase}, {'ready' if is_ready(pod) else 'NOT READY'}{f', revision {revision}' if revision else ''}"
    if status.get("reason"):
        yield reason_of(status, in_full=in_full)
    for condition in status.get("conditions", ()):
        if condition["status"] != "True" and condition["type"] == "PodScheduled":
            yield reason_of(condition, in_full=in_full)
    specs = {each["name"]: each for key in ("initContainers", "containers") for each in pod["spec"].get(key, ())}
    for each in _statuses(pod):
        if troubles := list(_troubles(each, specs.get(each["name"], {}), in_full=in_full)):
            yield f"{each['name']} {', '.join(troubles)}"


def _troubles(status: Json, spec: Json, *, in_full: bool) -> Iterator[str]:
    state, last = status.get("state", {}), status.get("lastState", {}).get("terminated")
    ended = state.get("terminated")
    if "waiting" in state:
        yield f"waits in {reason_of(state['waiting'], in_full=in_full)}"
    elif ended and ended.get("exitCode"):
        yield f"ended with {_ending(ended, spec, in_full=in_full)}"
    elif "running" in state and not status.get("ready"):
        yield "runs but is not ready"
    if count := status.get("restartCount"):
        yield f"restarted {count}x" if in_full else "restarted"
    if last:
        yield f"last ended with {_ending(last, spec, in_full=in_full)}"


def _ending(ended: Json, spec: Json, *, in_full: bool) -> str:
    told = f"exit code {ended.get('exitCode')}"
    if reason := ended.get("reason"):
        limit = spec.get("resources", {}).get("limits", {}).get("memory", "none")
        told += f" ({reason}, memory limit {limit})" if reason == "OOMKilled" else f" ({reason})"
    return f"{told} at {ended['finishedAt']}" if in_full and ended.get("finishedAt") else told
