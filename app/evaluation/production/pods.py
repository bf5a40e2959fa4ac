"""What a pod is doing, and has done. Times are by the story's clock, which staging winds forward."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise

from app.evaluation.production.apps import App

# How far back logs and metrics go.
RETAINED_SECONDS = 3_600
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 10, 300


@dataclass
class Clock:
    """Runs ahead of the real time by all that was skipped, so that what is staged lies in the past."""

    skipped: int = 0

    def now(self) -> float:
        return time.time() + self.skipped

    def real(self, at: float) -> datetime:
        return datetime.fromtimestamp(at - self.skipped, UTC)

    def stamp(self, at: float) -> str:
        return f"{self.real(at):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Quirk:
    """One way in which a pod departs from the usual."""

    # Logged with each request that fails, or as the pod crashes.
    error: str = ""
    share: float = 1
    crashes: bool = False
    delay_seconds: float = 0
    # Logged twice a minute.
    says: str = ""
    # A service, a path and the requests a second that the pod sends there of its own accord.
    sends: tuple[str, str, float] | None = None
    # Factors on what it reports, by the metric's name.
    scales: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Route:
    """How a pod serves one path."""

    path: str
    per_second: float
    seconds: float
    # Each error with the share of requests that meet it, if they got past the ones before.
    errors: tuple[tuple[str, float], ...]

    @property
    def failing(self) -> float:
        passing = 1.0
        for _, share in self.errors:
            passing *= 1 - share
        return 1 - passing


@dataclass(frozen=True)
class Stop:
    """Why a container is not running. With an exit code it starts and dies, and without one it never starts."""

    reason: str
    message: str
    exit_code: int | None = None


@dataclass(frozen=True)
class State:
    """All that a pod does, until something changes."""

    stop: Stop | None = None
    routes: tuple[Route, ...] = ()
    quirks: tuple[Quirk, ...] = ()


@dataclass(eq=False)
class Pod:
    """One pod, also after it is deleted."""

    name: str
    address: str
    labels: dict[str, str]
    image: str
    # None if the registry lacks its image.
    app: App | None
    # As they were when its container last started.
    env: dict[str, str] = field(default_factory=dict)
    history: list[tuple[float, State]] = field(default_factory=list)
    deleted: float = float("inf")

    @property
    def version(self) -> str:
        return self.image.rpartition(":")[2]

    @property
    def created(self) -> float:
        return self.history[0][0]

    @property
    def state(self) -> State:
        return self.history[-1][1]

    @property
    def since(self) -> float:
        """When it last started or stopped running."""
        flips = (at for (_, old), (at, new) in pairwise(self.history) if bool(old.stop) != bool(new.stop))
        return max(flips, default=self.created)

    def state_at(self, at: float) -> State:
        return self.history[max(0, bisect_right(self.history, at, key=lambda entry: entry[0]) - 1)][1]

    def crashes(self, until: float) -> Iterator[tuple[float, Stop]]:
        ends = [at for at, _ in self.history[1:]]
        for (at, state), end in zip(self.history, [*ends, until], strict=False):
            backoff = _FIRST_BACKOFF_SECONDS
            while state.stop and state.stop.exit_code and at <= min(end, until):
                yield at, state.stop
                at, backoff = at + backoff, min(2 * backoff, _LONGEST_BACKOFF_SECONDS)

    def restarts(self, until: float) -> int:
        return max(0, len(list(self.crashes(until))) - bool(self.state_at(until).stop))
