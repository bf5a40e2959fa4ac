"""A pod's log, made from its history and a seed whenever it is read."""

import math
import random
from collections.abc import Iterator
from datetime import datetime

from app.evaluation.production.pods import RETAINED_SECONDS, Clock, Pod, Route, State
from app.evaluation.systems.kubelet import NoLog

_REMINDER_SECONDS = 30
# What every service logs now and then, and the seconds between two of them. None of it matters.
_CHATTER = (
    ("ERROR telemetry: could not export {n} spans: context deadline exceeded", 170),
    ("WARN client closed the connection early, after {n}ms", 45),
    ("WARN option http.keepalive is deprecated, and will be removed", 600),
    ("WARN garbage collection paused for {n}ms", 120),
    ("INFO feature flags refreshed, none changed", 60),
    ("INFO cache: evicted {n} expired entries", 20),
)


def read_log(pod: Pod, previous: bool, clock: Clock) -> Iterator[tuple[datetime, str]]:
    """Newest first."""
    now = clock.now()
    crashes = list(pod.crashes(now))
    if previous and not crashes:
        raise NoLog(f'previous terminated container in pod "{pod.name}" not found')
    if pod.state.stop and not crashes:
        raise NoLog(f'container in pod "{pod.name}" is waiting to start: {pod.state.stop.reason}')
    if previous or pod.state.stop:
        at, stop = crashes[-1]
        entries = iter([*([(at, f"FATAL {stop.message}")] if stop.message else []), (at, _greeting(pod))])
    else:
        entries = _entries(pod, now)
    return ((clock.real(at), line) for at, entry in entries for line in reversed(entry.split("\n")))


def _greeting(pod: Pod) -> str:
    return f"INFO starting version {pod.version}"


def _entries(pod: Pod, now: float) -> Iterator[tuple[float, str]]:
    since = pod.since
    for second in range(int(now), int(max(since, now - RETAINED_SECONDS)) - 1, -1):
        entries = [*_second(pod, second), *([(since, _greeting(pod))] if second == int(since) else [])]
        yield from sorted((entry for entry in entries if since <= entry[0] <= now), reverse=True)


def _second(pod: Pod, second: int) -> Iterator[tuple[float, str]]:
    dice, state = random.Random(f"{pod.name} {second}"), pod.state_at(second + 1)
    for route in state.routes:
        for _ in range(math.floor(route.per_second + dice.random())):
            yield second + dice.random(), _request(route, dice)
    for line, seconds_between in _CHATTER:
        if dice.random() * seconds_between < 1:
            yield second + dice.random(), line.format(n=dice.randrange(20, 400))
    if second % _REMINDER_SECONDS == 0 or state.quirks != pod.state_at(second).quirks:
        yield from ((second + 0.999, line) for line in _reminders(state))


def _reminders(state: State) -> Iterator[str]:
    for quirk in state.quirks:
        if quirk.says:
            yield quirk.says
        if quirk.error and not state.routes:
            yield f"ERROR {quirk.error}"


def _request(route: Route, dice: random.Random) -> str:
    ending = f"{route.seconds * dice.uniform(700, 1_300):.0f}ms request={dice.getrandbits(32):08x}"
    for error, share in route.errors:
        if dice.random() < share:
            return f"ERROR {route.path} 500 {ending} {error}"
    return f"INFO {route.path} 200 {ending}"
