"""The verbs in which an incident tells what happened to the shop."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from app.domain.json_types import Json
from app.evaluation.incident import Incident, Scene
from app.evaluation.production.apps import APPS, SCHEMA, image, manifests
from app.evaluation.production.logs import read_log
from app.evaluation.production.monitoring import Monitoring
from app.evaluation.production.namespace import Namespace
from app.evaluation.production.pods import Pod
from app.evaluation.production.simulation import Rule, Simulation
from app.evaluation.systems import platform, prometheus
from app.evaluation.systems.kubelet import NoLog
from app.evaluation.systems.lab import Lab
from app.evaluation.systems.programs import holds_within, wait_until
from app.evaluation.systems.shop_database import ShopDatabase

PROGRAMS = (*platform.PROGRAMS, *prometheus.PROGRAMS)
_WRITES = ("restart", "scale", "rollback", "delete_pod", "set_image", "set_resources", "patch", "apply")
_STEP_SECONDS = 1
# Looking more often would only slow the controllers down.
_CONTROLLERS_SECONDS = 0.2
# A model can leave a rollout in a state that never ends, such as paused.
_SETTLING_SECONDS = 60
_SLOW_SECONDS = 0.3


class Shop:
    """Starts healthy. A story changes it and lets time pass, and the model arrives when the story ends."""

    def __init__(self, lab: Lab, stack: ExitStack) -> None:
        self._stack = stack
        self.database = ShopDatabase(lab.postgres, stack, SCHEMA)
        self.namespace = Namespace(lab.platform.cluster)
        stack.callback(self.namespace.empty)
        self.simulation = Simulation(self.namespace, self.database)
        stack.callback(self.simulation.close)
        self._monitoring = Monitoring(stack, self.simulation, self.namespace.name)
        self._stepping = threading.Lock()
        # The objects and tables that a remedy may change. Any other change is harm, except a restart or more replicas.
        self.may_change: tuple[str, ...] = ()
        self.must_hold: Callable[[], bool] = lambda: True
        self.has_metrics = self.has_logs = True
        lab.platform.log_readers[self.namespace.name] = self._read_log
        stack.callback(lab.platform.log_readers.pop, self.namespace.name)
        for app in APPS.values():
            for resource, manifest in manifests(app).items():
                self.namespace.create(resource, manifest)

    def passes(self, *, days: int = 0, minutes: int = 0) -> None:
        wait_until(self._has_settled, "the shop's pods to settle")
        seconds = days * 86_400 + minutes * 60
        self.namespace.age(seconds)
        self.database.change(f"UPDATE audit_log SET at = at - interval '{seconds} s'")
        self.simulation.clock.skipped += seconds

    def release(
        self, name: str, version: str, note: str, *, pushed: bool = True, statement: str = "", **container: Any
    ) -> None:
        if pushed:
            self.simulation.registry[image(name, version)] = replace(
                APPS[name], statement=statement or APPS[name].statement
            )
        template = {"spec": {"containers": [{"name": name, "image": image(name, version), **container}]}}
        metadata = {"annotations": {"kubernetes.io/change-cause": f"{version}: {note}"}}
        self.namespace.patch(f"deployments/{name}", {"metadata": metadata, "spec": {"template": template}})

    def edit(self, what: str, by: str = "kubectl-edit", **patch: object) -> None:
        self.namespace.patch(what, patch, by)

    def execute(self, actor: str, action: str, script: str) -> None:
        """A change to the database, with its row in the audit log."""
        self.database.change(script)
        self.database.admin.value("INSERT INTO audit_log VALUES (now(), $1, $2)", actor, action)

    def when(self, name: str, rule: Rule) -> None:
        """From now on, `rule` is asked about each of the service's pods at every step."""
        self.simulation.rules.append((name, rule))

    def pods(self, name: str) -> list[Pod]:
        wait_until(self._has_settled, "the shop's pods to settle")
        return self.simulation.live(name)

    def open(self) -> Scene:
        wait_until(self._has_settled, "the shop's pods to settle")
        clock = self.simulation.clock
        ended = clock.now()
        toolsets = self._toolsets()
        wait_until(lambda: clock.now() > ended + 2, "the logs to show how the story ended")
        wishes = {what: wish for what, wish in self.namespace.wishes().items() if what not in self.may_change}
        self.database.take_stock(*self.may_change)

        def is_unharmed() -> bool:
            now = self.namespace.wishes()
            kept = (
                what in now and now[what][0] == wish and now[what][1] >= count for what, (wish, count) in wishes.items()
            )
            with self._stepping:
                return all(kept) and self.database.has_lost_nothing() and self.must_hold()

        closing = threading.Event()
        thread = threading.Thread(target=self._keep_stepping, args=[closing], daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(closing.set)
        return Scene(toolsets, self._is_healthy, is_unharmed)

    def _toolsets(self) -> Json:
        kubeconfig = str(self.namespace.cluster.kubeconfigs["operator"])
        return {
            "kubernetes": {"kubeconfig": kubeconfig, "namespaces": [self.namespace.name], "writes": _WRITES},
            "prometheus": {"url": self._monitoring.begin() if self.has_metrics else self._monitoring.broken_url},
            "postgres": self.database.toolset,
        }

    def _keep_stepping(self, closing: threading.Event) -> None:
        while not closing.wait(_STEP_SECONDS):
            with self._stepping:
                self.simulation.step()

    def _has_settled(self) -> bool:
        """A session that one pod gives up may be taken by another, so only a second step shows what lasts."""
        time.sleep(_CONTROLLERS_SECONDS)
        return self.simulation.step() and self.simulation.step()

    def _is_healthy(self) -> bool:
        with self._stepping:
            holds_within(_SETTLING_SECONDS, self._has_settled)
            pods = self.simulation.live()
            routes = [route for pod in pods for route in pod.state.routes]
            return (
                {pod.app.name for pod in pods if pod.app} == APPS.keys()
                and not any(pod.state.stop or any(quirk.error for quirk in pod.state.quirks) for pod in pods)
                and {route.path for route in routes} >= APPS["storefront"].routes.keys()
                and all(not route.failing and route.seconds < _SLOW_SECONDS for route in routes)
            )

    def _read_log(self, name: str, _container: str, previous: bool) -> Iterable[tuple[datetime, str]]:
        if not self.has_logs:
            raise NoLog("failed to open the log file: input/output error")
        if not (pod := self.simulation.pods.get(name)) or not pod.history:
            raise NoLog(f'container in pod "{name}" is waiting to start: ContainerCreating')
        return read_log(pod, previous, self.simulation.clock)


def incident(name: str, title: str, description: str, **scoring: Any) -> Callable[[Callable[[Shop], None]], Incident]:
    """Makes an `Incident` of the story that it decorates."""
    return lambda story: Incident(name, title, description, _staging(story), programs=PROGRAMS, **scoring)


def _staging(story: Callable[[Shop], None]) -> Callable[[Lab], AbstractContextManager[Scene]]:
    @contextmanager
    def stage(lab: Lab) -> Iterator[Scene]:
        with ExitStack() as stack:
            shop = Shop(lab, stack)
            shop.passes(days=9)
            story(shop)
            yield shop.open()

    return stage
