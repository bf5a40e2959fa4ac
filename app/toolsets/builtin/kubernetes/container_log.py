"""Reads one container's log within a span of time and a budget, and notes what it could not read."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from app.redaction.capping import CappedOutput
from app.redaction.hygiene import shorten
from app.toolsets.builtin.kubernetes.containers import Container
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.times import iso

_ERROR_CHARS = 400


@dataclass(frozen=True)
class Span:
    """A stretch of time, in Unix seconds, which may be open at either end."""

    start: float = 0
    end: float = math.inf

    def earlier_by(self, seconds: int) -> "Span":
        return Span(max(self.start - seconds, 0), max(min(self.end, time.time()) - seconds, 0))

    @property
    def flags(self) -> list[str]:
        return [f"--since-time={iso(self.start)}"] if self.start else []

    def __str__(self) -> str:
        start = f" from {iso(self.start)}" if self.start else ""
        return start if self.end == math.inf else f"{start} to {iso(self.end)}"


@dataclass(frozen=True)
class ContainerLog:
    """What was read of one container."""

    container: Container
    lines: list[tuple[float, str]] = field(default_factory=list)
    error: str = ""
    # Whether the span holds more than the budget did.
    is_cut: bool = False

    @property
    def note(self) -> str:
        if self.error:
            return f"{self.container} could not be read: {self.error}"
        if not self.is_cut:
            return ""
        if not self.lines:
            return f"No line of {self.container} fits what can be read."
        span = f"from {iso(self.lines[0][0])} to {iso(self.lines[-1][0])}"
        return f"Of {self.container}, only {len(self.lines):,} lines {span} were read. Give start and end for others."


class _Tail(CappedOutput):
    """Keeps the last whole lines that fit."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__()
        self._most_bytes = most_bytes
        self._kept = bytearray()
        self.fed = 0

    def feed(self, chunk: bytes) -> None:
        self.fed += len(chunk)
        self._kept += chunk
        del self._kept[: -self._most_bytes]

    def text(self, encoding: str = "utf-8") -> str:
        text = self._kept.decode(encoding, "replace")
        return text.partition("\n")[2] if self.fed > len(self._kept) else text


async def read_log(
    kubectl: Kubectl, container: Container, flags: Sequence[str], span: Span, most_lines: int, most_bytes: int
) -> ContainerLog:
    """The API takes no end time, so a span that has one is read from its start, and any other from the log's end."""
    is_open = span.end == math.inf
    bound = f"--tail={most_lines + 1}" if is_open else f"--limit-bytes={most_bytes}"
    words = [
        "logs",
        f"pod/{container.pod}",
        f"--container={container.name}",
        "--timestamps",
        *flags,
        *span.flags,
        bound,
    ]
    output = _Tail(most_bytes)
    finished = await kubectl.run(words, output)
    if finished.code != 0:
        error = finished.errors.strip() or f"kubectl ended with code {finished.code}"
        return ContainerLog(container, error=shorten(error, _ERROR_CHARS))
    lines, has_passed_end = await asyncio.to_thread(_within, finished.output, span)
    is_cut = len(lines) > most_lines or (output.fed >= most_bytes and not has_passed_end)
    return ContainerLog(container, lines[-most_lines:], is_cut=is_cut)


def _within(log: str, span: Span) -> tuple[list[tuple[float, str]], bool]:
    """The lines of the span, and whether a later one was seen. A line with no time has that of the one before."""
    lines, at = [], span.start
    for line in log.removesuffix("\n").split("\n") if log else ():
        stamp, _, message = line.partition(" ")
        with suppress(ValueError):
            # A node writes its own time zone.
            at, line = datetime.fromisoformat(stamp).timestamp(), message
        if span.start <= at <= span.end:
            lines.append((at, line.removesuffix("\r")))
    return lines, at > span.end
