"""`kubernetes_logs`: reads every container of a pod, a workload or a selector, onto one timeline."""

import asyncio
import math
from collections.abc import Sequence
from functools import partial

from app.domain.json_types import Json
from app.tools.tool import NOTHING_FOUND, InvalidArguments, Outcome
from app.toolsets.builtin.kubernetes.container_log import ContainerLog, Span, read_log
from app.toolsets.builtin.kubernetes.containers import Container, find_containers
from app.toolsets.builtin.kubernetes.kubectl import Kubectl, name_in, object_in
from app.toolsets.builtin.kubernetes.objects import NotFound
from app.toolsets.builtin.logs import LOG_ARGUMENTS, LogView, log_line
from app.toolsets.builtin.operations import Operation, Prepared, boolean, integer, object_schema, text
from app.toolsets.builtin.times import Window, duration, iso

_DEFAULT_LINES = 100
_MOST_CONTAINERS = 30
_AT_ONCE = 4
# The containers of one call share these. A call that only shows the end still looks a little further back.
_SEARCHED_LINES, _SKIMMED_LINES, _MOST_BYTES = 100_000, 10_000, 32_000_000

_ARGUMENTS = {
    "kind": text("Default: pod. For a deployment, job or the like, all of its pods are read"),
    "name": text("Its name"),
    "selector": text("Instead of name, the pods with these labels, such as app=web", maxLength=2_000),
    "namespace": text("Its namespace"),
    "container": text("Default: all"),
    "previous": boolean("Read the run before the last restart"),
    "since": text("Only this recent, such as 15m"),
    "start": text("RFC 3339 time, or how long ago"),
    "end": text("Like start. Default: now"),
    **LOG_ARGUMENTS,
    "limit": integer(f"Most lines. Default: {_DEFAULT_LINES}", 1, 2_000),
}


def logs_operation(kubectl: Kubectl) -> Operation:
    description = "Read or search the logs of a pod, or of all pods of a workload or selector."
    return Operation("logs", description, object_schema(_ARGUMENTS), partial(_prepare, kubectl))


def _prepare(kubectl: Kubectl, arguments: Json) -> Prepared:
    search = _Search(kubectl, arguments)
    return Prepared(search.description, search.run)


class _Search:
    """One call."""

    def __init__(self, kubectl: Kubectl, arguments: Json) -> None:
        if ("name" in arguments) == ("selector" in arguments):
            raise InvalidArguments("give either name or selector")
        self._kubectl, self._namespace = kubectl, kubectl.namespace(arguments)
        named = "name" in arguments
        self._target = object_in({"kind": "pod", **arguments}) if named else f"--selector={arguments['selector']}"
        self._container = name_in(arguments, "container") if "container" in arguments else None
        self._flags = [*self._namespace, *(["--previous"] if arguments.get("previous") else [])]
        self._view = LogView.of(arguments, _DEFAULT_LINES)
        self._span = _span(arguments, self._view)

    @property
    def description(self) -> str:
        """The one command that reads the same logs."""
        containers = f"--container={self._container}" if self._container else "--all-containers"
        pods = [] if self._target.startswith(("pod/", "--")) else ["--all-pods"]
        return self._kubectl.describe(["logs", self._target, *pods, containers, *self._flags, *self._span.flags])

    async def run(self) -> Outcome:
        try:
            every = await find_containers(self._kubectl, self._target, self._namespace, self._container)
        except NotFound as error:
            return Outcome("failure", str(error))
        if not every:
            return Outcome("success", f"{NOTHING_FOUND} no pods match {' '.join([self._target, *self._namespace])}.")
        containers = every[:_MOST_CONTAINERS]
        logs, earlier = await self._read(containers, self._span), None
        if all(log.error for log in logs):
            return Outcome("failure", "\n".join(log.note for log in logs))
        if shift := self._view.compare_seconds:
            earlier = await self._read(containers, self._span.earlier_by(shift))
        return Outcome("success", await asyncio.to_thread(self._show, logs, earlier, len(every)))

    async def _read(self, containers: Sequence[Container], span: Span) -> list[ContainerLog]:
        searches = self._view.patterns or self._view.contains
        lines = max((_SEARCHED_LINES if searches else _SKIMMED_LINES) // len(containers), self._view.limit)
        slots = asyncio.Semaphore(_AT_ONCE)

        async def read(container: Container) -> ContainerLog:
            async with slots:
                return await read_log(
                    self._kubectl, container, self._flags, span, lines, _MOST_BYTES // len(containers)
                )

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(read(container)) for container in containers]
        return [task.result() for task in tasks]

    def _show(self, logs: Sequence[ContainerLog], earlier: Sequence[ContainerLog] | None, total: int) -> str:
        searched = ", ".join(str(log.container) for log in logs if not log.error) + str(self._span)
        shown = self._view.show(_timeline(logs), searched, _timeline(earlier) if earlier else None)
        lines = [shown, *(f"[{log.note}]" for log in logs if log.note)]
        if len(logs) > 1 and not shown.startswith(NOTHING_FOUND):
            lines[:0] = [f"[{number}] {log.container}" for number, log in enumerate(logs, 1)]
        if total > len(logs):
            lines.append(f"[Only {len(logs)} of {total} containers were read, the unready and restarted first.]")
        if earlier and any(log.note or not log.lines for log in earlier):
            lines.append("[Some containers' logs lack part of the earlier range, so NEW may be wrong.]")
        return "\n".join(lines)


def _span(arguments: Json, view: LogView) -> Span:
    if "since" in arguments:
        if "start" in arguments:
            raise InvalidArguments("give since or start, not both")
        arguments = {**arguments, "start": f"{duration(arguments['since'])}s"}
    if not ("start" in arguments or "end" in arguments or view.compare_seconds):
        return Span()
    window = Window.of(arguments)
    return Span(window.start, window.end if "end" in arguments else math.inf)


def _timeline(logs: Sequence[ContainerLog]) -> list[str]:
    numbered = [(at, number, line) for number, log in enumerate(logs, 1) for at, line in log.lines]
    numbered.sort(key=lambda each: each[0])
    several = len(logs) > 1
    return [log_line(iso(at, "milliseconds"), number if several else None, line) for at, number, line in numbered]
