"""The pods' metrics, made from their histories and a seed, and served as another Prometheus would federate them."""

import random
from collections.abc import Iterator

from app.evaluation.production.apps import App
from app.evaluation.production.pods import RETAINED_SECONDS, Clock, Pod, State

_STEP_SECONDS = 15
# Steps that each scrape repeats, in case the ones before it failed.
_REPEATED_STEPS = 4
_USUAL = {
    "process_open_fds": 64,
    "process_threads": 24,
    "runtime_gc_pause_seconds": 0.004,
    "runtime_heap_objects": 410_000,
    "cache_entries": 5_200,
    "cache_hit_ratio": 0.9,
    "http_open_connections": 30,
    "telemetry_queue_length": 12,
}


class Meter:
    """Samples the pods, from an hour ago on. Not for two threads at once."""

    def __init__(self, namespace: str, clock: Clock) -> None:
        self._namespace, self._clock = namespace, clock
        self._next = int(clock.now()) - RETAINED_SECONDS
        self._totals: dict[str, float] = {}
        self._steps: list[str] = []

    def exposition(self, pods: list[Pod], *, whole: bool) -> str:
        while self._next <= self._clock.now():
            at, self._next = self._next, self._next + _STEP_SECONDS
            ending = f" {(at - self._clock.skipped) * 1_000}\n"
            present = [pod for pod in pods if pod.history and pod.created <= at < pod.deleted]
            self._steps.append("".join(line + ending for pod in present for line in self._samples(pod, at)))
        if not whole:
            del self._steps[:-_REPEATED_STEPS]
        return "".join(self._steps)

    def _samples(self, pod: Pod, at: int) -> Iterator[str]:
        state, dice = pod.state_at(at), random.Random(f"{pod.name} {at}")
        job = pod.labels.get("app", "")
        labels = f'namespace="{self._namespace}",job="{job}",pod="{pod.name}",instance="{pod.address}:8080"'
        yield f"up{{{labels}}} {int(not state.stop)}"
        yield f"kube_pod_container_status_restarts_total{{{labels}}} {pod.restarts(at)}"
        if state.stop or not pod.app:
            return
        yield f'build_info{{{labels},version="{pod.version}"}} 1'
        scales = {name: factor for quirk in state.quirks for name, factor in quirk.scales.items()}
        for name, usual in (_USUAL | {"process_resident_memory_bytes": pod.app.megabytes * 0.9 * 2**20}).items():
            value = usual * scales[name] if name in scales else usual * dice.uniform(0.93, 1.07)
            yield f"{name}{{{labels}}} {round(value) if usual > 1 else round(value, 4)}"
        for name, more_labels, per_second in _rates(pod.app, state, dice):
            series = f"{name}{{{labels}{more_labels}}}"
            self._totals[series] = self._totals.get(series, 0) + per_second * _STEP_SECONDS * scales.get(name, 1)
            yield f"{series} {self._totals[series]:.{2 if name.endswith(('seconds_total', 'sum')) else 0}f}"


def _rates(app: App, state: State, dice: random.Random) -> Iterator[tuple[str, str, float]]:
    load = sum(route.per_second for route in state.routes) / app.capacity
    yield "process_cpu_seconds_total", "", min(1, (0.03 + load) * dice.uniform(0.95, 1.05))
    for route in state.routes:
        label, rate = f',route="{route.path}"', route.per_second * dice.uniform(0.92, 1.08)
        yield "http_requests_total", f'{label},code="200"', rate * (1 - route.failing)
        yield "http_requests_total", f'{label},code="500"', rate * route.failing
        yield "http_request_duration_seconds_count", label, rate
        yield "http_request_duration_seconds_sum", label, rate * route.seconds * dice.uniform(0.95, 1.05)
