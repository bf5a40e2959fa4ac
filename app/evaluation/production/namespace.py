"""One incident's namespace in the shared cluster."""

from uuid import uuid4

from app.domain.json_types import Json
from app.evaluation.systems.ageing import age
from app.evaluation.systems.kubernetes import Cluster
from app.evaluation.systems.platform import RBAC, operator_binding

_WORKLOADS = ("deployments", "replicasets")
_SERVICES = ("services/specs", "services/endpoints")
_STORED = (*_WORKLOADS, *_SERVICES, "pods", "configmaps", "secrets", "rolebindings", "events")
_EVENT_SECONDS = 3_600


class Namespace:
    """Objects are named as RESOURCE/NAME. `by` is who a change is recorded for."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.name = cluster, f"shop-{uuid4().hex[:4]}"
        cluster.create("/api/v1/namespaces?fieldManager=pipeline", {"metadata": {"name": self.name}})
        cluster.create(
            f"{RBAC}/namespaces/{self.name}/rolebindings?fieldManager=pipeline", operator_binding("cluster-admin")
        )

    def path(self, what: str) -> str:
        return f"{'/apis/apps/v1' if what.startswith(_WORKLOADS) else '/api/v1'}/namespaces/{self.name}/{what}"

    def items(self, resource: str) -> dict[str, Json]:
        return self.cluster.items(self.path(resource))

    def create(self, resource: str, body: Json, by: str = "pipeline") -> None:
        self.cluster.create(f"{self.path(resource)}?fieldManager={by}", body)

    def patch(self, what: str, body: Json, by: str = "pipeline") -> None:
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        reply = self.cluster.client.patch(self.path(what), params={"fieldManager": by}, json=body, headers=headers)
        reply.raise_for_status()

    def delete(self, what: str) -> None:
        self.cluster.client.delete(self.path(what), params={"gracePeriodSeconds": 0})

    def age(self, seconds: int) -> None:
        if seconds >= _EVENT_SECONDS:
            self.delete("events")
        for prefix in (f"namespaces/{self.name}", *(f"{stored}/{self.name}/" for stored in _STORED)):
            age(self.cluster, prefix, seconds)

    def empty(self) -> None:
        for resource in (*_WORKLOADS, "pods", "services"):
            self.delete(resource)

    def wishes(self) -> dict[str, tuple[object, int]]:
        """What each object asks for, and how many replicas of it. A restart changes neither."""
        found: dict[str, tuple[object, int]] = {}
        for resource in ("deployments", "services", "configmaps", "secrets"):
            for name, item in self.items(resource).items():
                spec = item.get("spec", {})
                wish = spec["template"]["spec"] if resource == "deployments" else spec or item.get("data")
                found[f"{resource}/{name}"] = wish, spec.get("replicas", 0)
        return found
