"""Finds the containers behind a pod, a workload or a label selector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.kubernetes.objects import NotFound, find, selector_of


@dataclass(frozen=True)
class Container:
    """One container of one pod."""

    pod: str
    name: str
    is_ready: bool
    restarts: int

    def __str__(self) -> str:
        return f"{self.pod}/{self.name}"


async def find_containers(kubectl: Kubectl, target: str, namespace: Sequence[str], only: str | None) -> list[Container]:
    """`target` is KIND/NAME or a `--selector` flag. The unready and the restarted come first."""
    pods = (await find(kubectl, *(["pods"] if target.startswith("--") else []), target, *namespace)).whole()
    if pods and pods[0]["kind"] != "Pod":
        pods = (await find(kubectl, "pods", selector_of(pods[0]), *namespace)).whole()
    containers = [container for pod in pods for container in _containers(pod, only)]
    if pods and not containers:
        names = sorted({container.name for pod in pods for container in _containers(pod, None)})
        raise NotFound(f"There is no container {only}. There are: {', '.join(names)}")
    return sorted(containers, key=lambda container: (container.is_ready, -container.restarts))


def _containers(pod: Json, only: str | None) -> Iterator[Container]:
    """An init container that has done its work is left out, unless it is asked for."""
    spec, status = pod["spec"], pod.get("status", {})
    states = {
        each["name"]: each for key in ("initContainerStatuses", "containerStatuses") for each in status.get(key, ())
    }
    for key in ("containers", "initContainers", "ephemeralContainers"):
        for name in (container["name"] for container in spec.get(key, ())):
            state = states.get(name, {})
            is_done = key == "initContainers" and state.get("state", {}).get("terminated", {}).get("exitCode") == 0
            if name == only or not (only or is_done):
                yield Container(pod["metadata"]["name"], name, state.get("ready", False), state.get("restartCount", 0))
