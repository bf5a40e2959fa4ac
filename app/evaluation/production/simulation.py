"""Does the work of the scheduler, the kubelets and the containers for one namespace."""

from collections.abc import Callable
from contextlib import suppress

import httpx

from app.domain.json_types import Json
from app.evaluation.production import containers
from app.evaluation.production.apps import APPS, REQUESTS_PER_SECOND, App, image
from app.evaluation.production.namespace import Namespace
from app.evaluation.production.pods import Clock, Pod, Quirk, State, Stop
from app.evaluation.production.pools import Pool
from app.evaluation.production.traffic import Traffic
from app.evaluation.systems.platform import NODES
from app.evaluation.systems.shop_database import ShopDatabase

# Gives a pod's quirk, or anything false.
Rule = Callable[[Pod], Quirk | bool | None]


class Simulation:
    """Not for two threads at once."""

    def __init__(self, namespace: Namespace, database: ShopDatabase) -> None:
        self._namespace, self._database = namespace, database
        self.clock = Clock()
        self.registry = {image(app.name, app.version): app for app in APPS.values()}
        self.rules: list[tuple[str, Rule]] = []
        self.requests_per_second: float = REQUESTS_PER_SECOND
        self.pods: dict[str, Pod] = {}
        self._pools: dict[Pod, Pool] = {}
        self._reported: dict[Pod, object] = {}

    def live(self, name: str | None = None) -> list[Pod]:
        pods = [pod for pod in self.pods.values() if pod.deleted == float("inf")]
        return [pod for pod in pods if name in (None, pod.labels.get("app"))]

    def step(self) -> bool:
        """Whether all was at rest: nothing had changed, and the controllers had no more to do."""
        manifests = self._take_in(self._namespace.items("pods"))
        settings = self._namespace.items("configmaps"), self._namespace.items("secrets")
        started = {pod: self._start(pod, manifest, *settings) for pod, manifest in manifests.items()}
        running = {pod: quirks for pod, quirks in started.items() if not isinstance(quirks, Stop)}
        states = Traffic(running, self._namespace.items("services")).states(self.requests_per_second)
        now, at_rest = self.clock.now(), True
        for pod, outcome in started.items():
            state = State(outcome) if isinstance(outcome, Stop) else states[pod]
            if not pod.history or state != pod.state:
                pod.history.append((now, state))
                at_rest = False
            # A pod may be deleted meanwhile, and the next step sees that.
            with suppress(httpx.HTTPStatusError):
                self._report(pod, manifests[pod])
        return at_rest and all(map(self._has_rolled_out, self._namespace.items("deployments").values()))

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _take_in(self, listed: dict[str, Json]) -> dict[Pod, Json]:
        """Oldest first."""
        for name in [name for name, manifest in listed.items() if "deletionTimestamp" in manifest["metadata"]]:
            self._namespace.delete(f"pods/{name}")
            del listed[name]
        for pod in self.live():
            if pod.name not in listed:
                pod.deleted = self.clock.now()
                self._disconnect(pod)
        known = {pod.name for pod in self.live()}
        for name in listed.keys() - known:
            wanted = listed[name]["spec"]["containers"][0]["image"]
            # The address is from a range that is kept for documentation.
            self.pods[name] = Pod(name, f"192.0.2.{len(self.pods) % 250 + 2}", {}, wanted, self.registry.get(wanted))
        for pod in self.live():
            pod.labels = listed[pod.name]["metadata"].get("labels", {})
        return {pod: listed[pod.name] for pod in self.live()}

    def _start(self, pod: Pod, manifest: Json, configmaps: Json, secrets: Json) -> Stop | list[Quirk]:
        container = manifest["spec"]["containers"][0]
        if pod.app is None:
            return Stop("ImagePullBackOff", f'Failed to pull image "{pod.image}": manifest unknown')
        if not pod.history or pod.state.stop:
            try:
                pod.env = containers.environment(container, configmaps, secrets)
            except containers.MissingSetting as error:
                return Stop("CreateContainerConfigError", str(error))
        if containers.megabytes_allowed(container) < pod.app.megabytes:
            return Stop("OOMKilled", "", 137)
        found = (rule(pod) for name, rule in self.rules if name == pod.app.name)
        quirks = [quirk for quirk in found if isinstance(quirk, Quirk)]
        if fatal := next((quirk for quirk in quirks if quirk.crashes), None):
            self._disconnect(pod)
            return Stop("Error", fatal.error, 1)
        return [*self._query(pod, pod.app), *quirks]

    def _query(self, pod: Pod, app: App) -> list[Quirk]:
        if not app.statement:
            return []
        size = pod.env.get("DB_POOL_SIZE", "")
        pool = self._pools.setdefault(pod, Pool(self._database, app.name))
        quirk = pool.run(app.statement, int(size[:9]) if size.isdecimal() else 1)
        return [quirk] if quirk else []

    def _disconnect(self, pod: Pod) -> None:
        if pool := self._pools.pop(pod, None):
            pool.close()

    def _report(self, pod: Pod, manifest: Json) -> None:
        stop, restarts = pod.state.stop, pod.restarts(self.clock.now())
        if self._reported.get(pod) == (stop, restarts):
            return
        if not manifest["spec"].get("nodeName"):
            node = NODES[list(self.pods).index(pod.name) % len(NODES)]
            binding = {"metadata": {"name": pod.name}, "target": {"name": node}}
            self._namespace.create(f"pods/{pod.name}/binding", binding, "kube-scheduler")
        container = manifest["spec"]["containers"][0]["name"]
        status = containers.pod_status(pod, container, self.clock)
        self._namespace.patch(f"pods/{pod.name}/status", {"status": status}, "kubelet")
        if stop:
            reason, message = containers.warning(stop, container)
            about = {"kind": "Pod", "name": pod.name, "namespace": self._namespace.name}
            event = {
                "metadata": {"name": pod.name},
                "involvedObject": {**about, "apiVersion": "v1", "uid": manifest["metadata"]["uid"]},
                "source": {"component": "kubelet"},
                "firstTimestamp": self.clock.stamp(pod.since),
                "lastTimestamp": self.clock.stamp(self.clock.now()),
            }
            self._namespace.delete(f"events/{pod.name}")
            details = {"type": "Warning", "reason": reason, "message": message, "count": restarts + 1}
            self._namespace.create("events", event | details, "kubelet")
        self._reported[pod] = stop, restarts

    def _has_rolled_out(self, deployment: Json) -> bool:
        """Or is stuck, as its new pods do not run."""
        spec, status = deployment["spec"], deployment["status"]
        selector = spec["selector"].get("matchLabels", {}).items()
        pods = [pod for pod in self.live() if selector <= pod.labels.items()]
        ready = sum(not pod.state.stop for pod in pods)
        counts = [status.get(key, 0) for key in ("replicas", "readyReplicas", "updatedReplicas")]
        return (
            status.get("observedGeneration") == deployment["metadata"]["generation"]
            and counts == [len(pods), ready, spec["replicas"]]
            and (len(pods) == spec["replicas"] or ready < len(pods))
        )
