"""Finds the containers behind a pod, a workload or a label selector."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.domain.json_types import Json
from app.redaction.capping import CappedOutput
from app.toolsets.builtin.kubernetes.kubectl import Kubectl

_HALF_BYTES = 16_000_000
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


class NotFound(Exception):
    """The containers cannot be told. The message says why."""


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
    found = await _get(kubectl, [*(["pods"] if target.startswith("--") else []), target, *namespace])
    if found["kind"] != "Pod" and "items" not in found:
        found = await _get(kubectl, ["pods", f"--selector={_selector(found)}", *namespace])
    pods = found.get("items", [found])
    containers = [container for pod in pods for container in _containers(pod, only)]
    if pods and not containers:
        names = sorted({container.name for pod in pods for container in _containers(pod, None)})
        raise NotFound(f"There is no container {only}. There are: {', '.join(names)}")
    return sorted(containers, key=lambda container: (container.is_ready, -container.restarts))


async def _get(kubectl: Kubectl, words: Sequence[str]) -> Json:
    finished = await kubectl.run(["get", *words, "--output=json"], CappedOutput(_HALF_BYTES))
    if finished.code != 0:
        raise NotFound(finished.errors or f"kubectl ended with code {finished.code}")
    try:
        # With a hook, the parser lets the event loop's thread run meanwhile.
        return dict(await asyncio.to_thread(json.loads, finished.output, object_hook=lambda parsed: parsed))
    except ValueError:
        raise NotFound("There are too many pods to list. Narrow the selector.") from None


def _selector(workload: Json) -> str:
    selector = workload.get("spec", {}).get("selector")
    if not selector or not isinstance(selector, dict):
        raise NotFound(f"This {workload['kind']} selects no pods. Name a pod or its direct owner, or give a selector.")
    # A Service's selector is the labels alone.
    labels = selector.get("matchLabels", {} if "matchExpressions" in selector else selector)
    terms = [f"{key}={value}" for key, value in labels.items()]
    for term in selector.get("matchExpressions", ()):
        terms.append(_OPERATORS[term["operator"]].format(key=term["key"], values=",".join(term.get("values", ()))))
    return ",".join(terms)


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
