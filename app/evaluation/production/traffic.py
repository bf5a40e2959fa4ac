"""Sends the customers' requests through the Services to the running pods, and works out how each fares."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from yarl import URL

from app.domain.json_types import Json
from app.evaluation.production.apps import APPS, PORT, App, url_setting
from app.evaluation.production.pods import Pod, Quirk, Route, State

_OWN_SECONDS = 0.02
_QUEUEING_SECONDS = 0.4


class _Unreachable(Exception):
    """No pod answers at an address."""


class Traffic:
    """The shop at one moment."""

    def __init__(self, running: Mapping[Pod, Sequence[Quirk]], services: Mapping[str, Json]) -> None:
        self._running, self._services = running, services
        self._arriving: dict[Pod, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._states: dict[Pod, State] = {}

    def states(self, per_second: float) -> dict[Pod, State]:
        """`per_second` customers ask for each of the storefront's pages."""
        callers_first = [(app, pod) for app in APPS.values() for pod in self._pods_of(app.name)]
        for path in APPS["storefront"].routes:
            self._send("storefront", f"http://storefront:{PORT}", path, per_second)
        for app, pod in callers_first:
            for path, callees in app.routes.items():
                for callee in callees:
                    (called,) = APPS[callee].routes
                    self._send(callee, pod.env.get(url_setting(callee), ""), called, self._arriving[pod][path])
            for callee, path, rate in (quirk.sends for quirk in self._running[pod] if quirk.sends):
                self._send(callee, f"http://{callee}:{PORT}", path, rate)
        for app, pod in reversed(callers_first):
            routes = tuple(self._route(app, pod, path) for path in self._arriving[pod])
            self._states[pod] = State(None, routes, tuple(self._running[pod]))
        return self._states

    def _pods_of(self, name: str) -> list[Pod]:
        return [pod for pod in self._running if pod.app and pod.app.name == name]

    def _send(self, callee: str, url: str, path: str, per_second: float) -> None:
        try:
            pods = self._endpoints(callee, url)
        except _Unreachable:
            return
        for pod in pods:
            self._arriving[pod][path] += per_second / len(pods)

    def _endpoints(self, callee: str, url: str) -> list[Pod]:
        try:
            host, port = URL(url).host or "", URL(url).port
        except ValueError:
            raise _Unreachable(f"invalid URL {url!r}") from None
        name, _, domain = host.partition(".")
        service = self._services.get(name)
        if not service or not f"{service['metadata']['namespace']}.svc.cluster.local".startswith(domain):
            raise _Unreachable(f"lookup {host}: no such host")
        selector = service["spec"].get("selector", {}).items()
        pods = [pod for pod in self._pods_of(callee) if selector <= pod.labels.items()]
        is_open = any((each["port"], each["targetPort"]) == (port, PORT) for each in service["spec"].get("ports", ()))
        if not (pods and selector and is_open):
            raise _Unreachable(f"dial tcp {host}:{port}: connection refused")
        return pods

    def _route(self, app: App, pod: Pod, path: str) -> Route:
        quirks, load = self._running[pod], sum(self._arriving[pod].values())
        seconds = _OWN_SECONDS + sum(quirk.delay_seconds for quirk in quirks)
        errors = [(quirk.error, quirk.share) for quirk in quirks if quirk.error]
        if load > app.capacity:
            errors.insert(0, ("no free worker", 1 - app.capacity / load))
            seconds += _QUEUEING_SECONDS
        for callee in app.routes.get(path, ()):
            try:
                pods = self._endpoints(callee, pod.env.get(url_setting(callee), ""))
            except _Unreachable as error:
                errors.append((f"calling {callee}: {error}", 1))
                continue
            served = [
                route for each in pods for route in self._states[each].routes if route.path in APPS[callee].routes
            ]
            seconds += fmean(route.seconds for route in served)
            if failing := fmean(route.failing for route in served):
                errors.append((f"calling {callee}: HTTP 500", failing))
        return Route(path, self._arriving[pod][path], seconds, tuple(errors))
