"""Opens every toolset that the config names."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from app.config.builtin import BuiltinConfig, IncidentsConfig, KubernetesConfig, ShellConfig
from app.config.kept_open import KeptOpen
from app.config.root import Config
from app.config.toolsets import RESERVED_TOOL_NAMES, ToolsetConfig
from app.domain.errors import StartupError
from app.redaction.redactor import Redactor
from app.slow_imports import load_module
from app.store.database import Database
from app.tools.tool import Tool, Toolset
from app.toolsets.builtin import open_builtin
from app.toolsets.builtin.incidents import Incidents
from app.toolsets.builtin.instance import Instance
from app.toolsets.declared.building import build_toolset
from app.toolsets.declared.openapi import DescriptionUnavailable, with_described_tools
from app.toolsets.declared.prerequisites import unmet_prerequisite
from app.toolsets.declared.toolset import DeclaredToolset, UnavailableToolset
from app.toolsets.hooks import load_hooks
from app.toolsets.http_client import open_http_client
from app.toolsets.mcp.names import Naming
from app.toolsets.supplies import Supplies


@asynccontextmanager
async def open_toolsets(
    config: Config, kept: KeptOpen | None = None, database: Callable[[], Database] | None = None
) -> AsyncIterator[list[Toolset]]:
    """A toolset that is unavailable is listed with its reason. One that is wrongly configured raises StartupError.

    `database` gives the service's own, and is asked only by a call.
    """
    redactor = Redactor(config.secrets)
    hooked = await load_hooks(config.hooks)
    async with AsyncExitStack() as stack:
        supplies = Supplies(dict(os.environ), redactor, await stack.enter_async_context(open_http_client()))
        own = config.own_toolsets
        faults = await asyncio.gather(*(unmet_prerequisite(toolset, supplies) for toolset in own.values()))
        unmet = dict(zip(own, faults, strict=True))
        types = Counter(e.type for e in config.toolsets.values() if isinstance(e, BuiltinConfig) and e.enabled)
        toolsets: list[Toolset] = []
        for name, entry in config.toolsets.items():
            if not entry.enabled:
                continue
            if isinstance(entry, BuiltinConfig):
                builtin = (
                    Incidents(entry, config.auth, database)
                    if isinstance(entry, IncidentsConfig) and database
                    else await stack.enter_async_context(open_builtin(entry.type, entry))
                )
                toolsets.append(Instance(name, builtin, is_one_of_several=types[entry.type] > 1))
            elif reason := unmet[name] or _superseded(entry, toolsets):
                toolsets.append(UnavailableToolset(name, reason))
            else:
                toolsets.append(await _open_declared(name, entry, supplies))
        _refuse_shared_names(toolsets)
        toolsets += await _open_mcp_servers(config, toolsets, redactor, kept or KeptOpen(), stack)
        yield [*map(hooked, toolsets)]


async def _open_declared(name: str, config: ToolsetConfig, supplies: Supplies) -> Toolset:
    try:
        config = await with_described_tools(name, config, supplies)
    except DescriptionUnavailable as error:
        return UnavailableToolset(name, str(error))
    return await asyncio.to_thread(build_toolset, name, config, supplies)


def _superseded(config: ToolsetConfig, opened: Iterable[Toolset]) -> str | None:
    """Of toolsets that offer one tool under different prerequisites, the first that is available wins."""
    names = {tool.name for tool in config.tools}
    for toolset in opened:
        if isinstance(toolset, DeclaredToolset) and (shared := names & {tool.name for tool in toolset.tools()}):
            return f"The toolset {toolset.name} already offers {min(shared)}."
    return None


def _refuse_shared_names(toolsets: Iterable[Toolset]) -> None:
    """The built-in toolsets' tools are known only now."""
    firsts: dict[str, Tool] = {}
    for tool in (tool for toolset in toolsets for tool in toolset.tools()):
        first = firsts.setdefault(tool.name, tool)
        if first is not tool and not (tool.instance_of and tool.instance_of == first.instance_of):
            raise StartupError(f"toolsets.{tool.toolset}: {first.toolset} already has a tool named {tool.name}")


async def _open_mcp_servers(
    config: Config, others: Iterable[Toolset], redactor: Redactor, kept: KeptOpen, stack: AsyncExitStack
) -> list[Toolset]:
    servers = {name: server for name, server in config.mcp_servers.items() if server.enabled}
    if not servers:
        return []
    module = await load_module("app.toolsets.mcp.toolset")
    taken = {
        *RESERVED_TOOL_NAMES,
        *(tool.name for toolset in others for tool in toolset.tools()),
        *(tool.name for toolset in config.own_toolsets.values() for tool in toolset.tools),
    }
    opening: list[Awaitable[Toolset]] = [
        stack.enter_async_context(module.open_mcp_server(server, Naming(name, len(servers) > 1, taken), redactor, kept))
        for name, server in servers.items()
    ]
    # All are waited for even if one raises, so that the stack holds, and closes, every one that opened.
    toolsets = []
    for opened in await asyncio.gather(*opening, return_exceptions=True):
        if isinstance(opened, BaseException):
            raise opened
        toolsets.append(opened)
    return toolsets


def config_notices(config: Config) -> list[str]:
    """What is valid, but perhaps not what the operator meant."""
    notices = [*config.notices]
    for name, toolset in config.own_toolsets.items():
        unstated = [tool.name for tool in toolset.tools if not tool.effect and not toolset.effect]
        if unstated and len(unstated) == len(toolset.tools):
            notices.append(
                f"The toolset {name} states no effect, so each of its tools is a write and asks for approval. "
                "If they only read, set `effect: read` on the toolset or on its `include` entry."
            )
    for name, server in config.mcp_servers.items():
        stated = server.effect or server.trust_annotations or any(tool.effect for tool in server.tools.values())
        if server.enabled and not stated:
            notices.append(
                f"The MCP server {name} states no effect, so each of its tools is a write and asks for approval. "
                "Set `effect`, an effect under `tools`, or `trust_annotations: true`."
            )
    enabled = {name: toolset for name, toolset in config.toolsets.items() if toolset.enabled}
    confined = [name for name, one in enabled.items() if isinstance(one, KubernetesConfig) and one.namespaces]
    for name, entry in enabled.items():
        if confined and isinstance(entry, ShellConfig):
            notices.append(
                f"The toolset {name} runs kubectl's reads unasked in any namespace, whatever {confined[0]}.namespaces "
                "says. Limit the account by RBAC, or give the shell another KUBECONFIG in its `env`."
            )
    return notices
