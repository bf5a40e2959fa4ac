"""Opens what a config names, as one snapshot."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from app.api.auth.authenticator import open_authenticator
from app.config.kept_open import KeptOpen
from app.config.root import Config
from app.investigations.briefing import load_briefing
from app.llm.registry import open_models
from app.notifications import webhooks
from app.redaction.redactor import Redactor
from app.runners.source import RunnerSource
from app.slow_imports import load_module
from app.store.console_sessions import ConsoleSessions
from app.store.database import Database
from app.tools.catalogue import Toolsets, ToolsetSource
from app.tools.tool import Toolset
from app.toolsets.hooks import load_hooks
from app.toolsets.registry import config_notices, open_toolsets
from app.turns.engine.read_result_tool import ReadResultTool
from app.turns.engine.snapshot import Snapshot
from app.turns.engine.wait_tool import WaitTool

log = logging.getLogger(__name__)


@asynccontextmanager
async def open_snapshot(
    config: Config,
    database: Database,
    kept: KeptOpen,
    adapt_toolsets: Callable[[list[Toolset]], Sequence[Toolset]] = list,
) -> AsyncIterator[Snapshot]:
    """Raises StartupError. What `kept` already has open, with the same settings, is not opened again."""
    async with AsyncExitStack() as stack:
        briefing = await load_briefing(config)
        authenticator = await stack.enter_async_context(open_authenticator(config, ConsoleSessions(database), kept))
        # As a list, since the order of the models chooses the default.
        shared_models = kept.share(list(config.models.items()), lambda: open_models(config.models))
        models = await stack.enter_async_context(shared_models)
        configured = adapt_toolsets(await stack.enter_async_context(open_toolsets(config, kept, lambda: database)))
        for notice in config_notices(config):
            log.warning("%s", notice)
        for fault in briefing.faults:
            log.warning("A runbook is left out: %s", fault)
        for toolset in configured:
            if toolset.unavailable:
                log.warning("The toolset %s is unavailable: %s", toolset.name, toolset.unavailable)
        webhooks.start_counting(config.webhooks)
        configured = [*configured, *briefing.toolsets, ReadResultTool(models), WaitTool()]
        sources: list[ToolsetSource] = []
        if config.auth.has_runners:
            sources.append(RunnerSource(database, config.auth, configured, await load_hooks(config.hooks)))
        stored = None
        if config.stored_toolsets:
            # Only a config that has them pays for the import of the MCP SDK.
            module = await load_module("app.toolsets.stored.source")
            stored = await stack.enter_async_context(module.open_stored_toolsets(config, database, configured))
            sources.append(stored)
        toolsets = Toolsets(configured, sources)
        snapshot = Snapshot(config, models, toolsets, briefing, Redactor(config.secrets), authenticator, stored)
        stack.push_async_callback(snapshot.probes.close)
        yield snapshot
