"""A cluster's objects, events and logs, and planned writes, through kubectl."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.config.builtin import KubernetesConfig
from app.tools.tool import Toolset
from app.toolsets.builtin.kubernetes.access import Access
from app.toolsets.builtin.kubernetes.health import health_operation
from app.toolsets.builtin.kubernetes.kubectl import Kubectl
from app.toolsets.builtin.kubernetes.logs import logs_operation
from app.toolsets.builtin.kubernetes.reads import read_operations
from app.toolsets.builtin.kubernetes.rollout import rollout_status
from app.toolsets.builtin.kubernetes.timeline import changes_operation
from app.toolsets.builtin.kubernetes.writes import write_operations
from app.toolsets.builtin.operations import Operations, Prepared, missing_program

_GUIDANCE = """\
List to find what is unhealthy, then get its workload's health, and ask what changed before the trouble began. For a \
container that restarts, read the previous logs. Secret values are never shown. After a change to a workload, wait \
for its rollout before you call it fixed."""


@asynccontextmanager
async def open_toolset(config: KubernetesConfig) -> AsyncIterator[Toolset]:
    kubectl = Kubectl(config)
    access = Access(kubectl, config)
    unavailable = missing_program(config.kubectl, config.env)
    if config.kubeconfig and not config.kubeconfig.is_file():
        unavailable = f"kubeconfig {config.kubeconfig} is not a file"
    scope = f" Only these namespaces may be used: {', '.join(config.namespaces)}." if config.namespaces else ""
    yield Operations(
        "kubernetes",
        config,
        [
            *read_operations(kubectl),
            logs_operation(kubectl),
            health_operation(kubectl),
            changes_operation(kubectl),
            rollout_status(kubectl, config.timeout_seconds),
            *write_operations(kubectl, () if config.read_only else config.writes),
        ],
        instructions=_GUIDANCE + scope,
        definition=f"{config.kubectl} {config.kubeconfig} {config.context}",
        unavailable=unavailable,
        probe=Prepared("Try the cluster", access.probe),
        cautions=access.cautions,
    )
