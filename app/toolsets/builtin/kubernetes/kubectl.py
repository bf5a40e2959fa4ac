"""Runs kubectl without a shell. Each value is checked, or joined to its flag, so that none can become a flag."""

import asyncio
import copy
import re
import shlex
from collections.abc import Sequence
from typing import Self

from app.config.builtin import KubernetesConfig
from app.domain.json_types import Json
from app.redaction.capping import CappedOutput
from app.tools.tool import InvalidArguments
from app.toolsets.kube_destination import in_cluster_address
from app.toolsets.process import Finished, minimal_environment, run_process

# No slash or comma, with which one word would name other objects.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@-]{0,252}")


class Kubectl:
    def __init__(self, config: KubernetesConfig) -> None:
        self._program = config.kubectl
        self._env = config.env | ({"KUBECONFIG": str(config.kubeconfig)} if config.kubeconfig else {})
        self._context = [f"--context={config.context}"] if config.context else []
        self._namespaces = config.namespaces

    def describe(self, words: Sequence[str]) -> str:
        return shlex.join(["kubectl", *words, *self._context])

    async def run(
        self, words: Sequence[str], output: CappedOutput | None = None, stdin: bytes | None = None
    ) -> Finished:
        argv = [self._program, *words, *self._context]
        return await run_process(argv, env=self._env, separate_errors=True, output=output, stdin=stdin)

    def in_context(self, context: str) -> Self:
        pinned = copy.copy(self)
        pinned._context = [f"--context={context}"]
        return pinned

    async def in_cluster(self) -> Json:
        return await asyncio.to_thread(in_cluster_address, minimal_environment() | self._env)

    def written_namespace(self, arguments: Json) -> str | None:
        """A write takes no default. None is for a cluster-wide object, which no list of namespaces allows."""
        if "namespace" in arguments:
            self.namespace(arguments)
            return name_in(arguments, "namespace")
        if self._namespaces:
            raise InvalidArguments(f"only objects in these namespaces may be changed: {', '.join(self._namespaces)}")
        return None

    def namespace(self, arguments: Json, *, default_all: bool = False) -> list[str]:
        """With none given: the only configured namespace, else all of them or the context's own."""
        if "namespace" in arguments:
            namespace = name_in(arguments, "namespace")
        elif len(self._namespaces) == 1:
            namespace = self._namespaces[0]
        elif self._namespaces:
            raise InvalidArguments(f"give a namespace: {', '.join(self._namespaces)}")
        else:
            return ["--all-namespaces"] if default_all else []
        if self._namespaces and namespace not in self._namespaces:
            raise InvalidArguments(f"only these namespaces may be used: {', '.join(self._namespaces)}")
        return [f"--namespace={namespace}"]


def name_in(arguments: Json, key: str) -> str:
    name: str = arguments[key]
    if not _NAME.fullmatch(name):
        raise InvalidArguments(f"{key} must be one plain name, with no slash, comma or blank, not {name!r}")
    return name


def object_in(arguments: Json) -> str:
    return f"{name_in(arguments, 'kind')}/{name_in(arguments, 'name')}"


def flags_from(arguments: Json, *keys: str) -> list[str]:
    return [f"--{key.replace('_', '-')}={arguments[key]}" for key in keys if key in arguments]
