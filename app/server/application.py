"""Puts the service together."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version

from fastapi import FastAPI

from app.api import health
from app.api.adapters import holmes
from app.api.auth.authenticator import open_authenticator
from app.api.auth.guards import install_guards
from app.api.body_limit import BodyLimit
from app.api.problems import install_problems
from app.api.v1 import approvals, conversations, discovery, investigations, journal, turns
from app.config.root import Config
from app.console import mount_console
from app.investigations.briefing import open_briefing
from app.store.database import connect
from app.store.migrate import migrate
from app.telemetry.tracing import open_tracing
from app.toolsets.registry import config_notices, open_toolsets
from app.turns.facade import ReplicaRole, open_turns

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Deployment:
    """What the command line and the environment decide, rather than the config file."""

    dsn: str
    listen_dsn: str | None = None
    role: ReplicaRole = "all"
    open_bind: bool = False


def build_app(config: Config, deployment: Deployment) -> FastAPI:
    app = FastAPI(
        title="Inquest",
        version=version("inquest-server"),
        openapi_url=None,
        # FastAPI's own telemetry would record exception texts, which may quote arguments and results.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.open_streams = set()
    if deployment.role != "worker":
        for routes in (turns, approvals, journal, conversations, investigations, discovery, holmes):
            app.include_router(routes.router)
        mount_console(app)
    app.include_router(health.router)
    install_problems(app)
    app.add_middleware(BodyLimit)
    install_guards(app, config, open_bind=deployment.open_bind)
    return app


@asynccontextmanager
async def open_app(config: Config, deployment: Deployment) -> AsyncIterator[FastAPI]:
    """Migrates the database and starts the background work. Leaving the block drains it."""
    app = build_app(config, deployment)
    async with AsyncExitStack() as stack:
        stack.enter_context(open_tracing(config.telemetry))
        database = await connect(deployment.dsn, config.database.pool_size)
        stack.push_async_callback(database.close)
        await migrate(database)
        app.state.authenticator = await stack.enter_async_context(open_authenticator(config.auth))
        briefing = await stack.enter_async_context(open_briefing(config))
        toolsets = [*await stack.enter_async_context(open_toolsets(config)), *briefing.toolsets]
        for notice in config_notices(config):
            log.warning("%s", notice)
        for toolset in toolsets:
            if toolset.unavailable:
                log.warning("The toolset %s is unavailable: %s", toolset.name, toolset.unavailable)
        app.state.turns = await stack.enter_async_context(
            open_turns(config, database, toolsets, briefing, role=deployment.role, listen_dsn=deployment.listen_dsn)
        )
        yield app
