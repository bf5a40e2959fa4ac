"""The cluster that incidents share: an API server, its controllers, and three nodes that serve logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.domain.json_types import Json
from app.evaluation.systems import kubernetes
from app.evaluation.systems.ageing import age
from app.evaluation.systems.kubelet import LogReader, running_kubelet
from app.evaluation.systems.kubernetes import Cluster, running_cluster, running_controllers

PROGRAMS = (*kubernetes.PROGRAMS, "kube-controller-manager")
NODES = ("worker-1", "worker-2", "worker-3")
RBAC = "/apis/rbac.authorization.k8s.io/v1"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_MOST_REPLICAS = 20
_NODE_AGE_SECONDS = 40 * 86_400


@dataclass(frozen=True)
class Platform:
    """A cluster in which each incident takes a namespace, and registers the reader of its logs."""

    cluster: Cluster
    log_readers: dict[str, LogReader]


def operator_binding(role: str) -> Json:
    return {
        "metadata": {"name": "operator"},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": "operator"}],
    }


@contextmanager
def running_platform() -> Iterator[Platform]:
    readers: dict[str, LogReader] = {}
    with running_cluster() as cluster, running_controllers(cluster), running_kubelet(cluster, NODES, readers):
        age(cluster, "minions/", _NODE_AGE_SECONDS)
        rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list"]}
        cluster.create(f"{RBAC}/clusterroles", {"metadata": {"name": "node-reader"}, "rules": [rule]})
        cluster.create(f"{RBAC}/clusterrolebindings", operator_binding("node-reader"))
        _limit_replicas(cluster)
        yield Platform(cluster, readers)


def _limit_replicas(cluster: Cluster) -> None:
    """The controllers would make a million pods if a model asked for them."""
    metadata = {"name": "replica-limit"}
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["*/*"]}
    validation = {
        "expression": f"!has(object.spec) || !has(object.spec.replicas) || object.spec.replicas <= {_MOST_REPLICAS}",
        "message": f"a workload may have {_MOST_REPLICAS} replicas at most",
    }
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    binding = {"policyName": metadata["name"], "validationActions": ["Deny"]}
    cluster.create(f"{_ADMISSION}/validatingadmissionpolicies", {"metadata": metadata, "spec": policy})
    cluster.create(f"{_ADMISSION}/validatingadmissionpolicybindings", {"metadata": metadata, "spec": binding})
