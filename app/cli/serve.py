"""`inquest serve`: runs the service, in one process or in several."""

import argparse
import asyncio
import os
import resource
import signal
import sys
from contextlib import suppress
from typing import get_args

import uvicorn
from uvicorn.supervisors import Multiprocess

from app.api.auth.guards import check_bind
from app.cli.options import add_config_option
from app.domain.errors import StartupError
from app.server.application import Deployment
from app.server.background import ReplicaRole
from app.server.replica import Replica, configure_process
from app.store.address import asyncpg_dsn
from app.store.database import connect
from app.store.location import database_dsn
from app.store.migrate import migrate
from app.telemetry.sharing import shared_metrics

_CLOSE_CONNECTIONS_SECONDS = 3
_WORKER_PING_SECONDS = 20
# Longer than the usual load balancer's idle timeout, so that it never reuses a connection that we are closing.
_KEEP_ALIVE_SECONDS = 75
_LAST_PORT = 65_535
_OPEN_FILES = 16_384


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="processes to run")
    parser.add_argument(
        "--role", choices=get_args(ReplicaRole), default="all", help="serve the API, run turns, or both"
    )
    parser.add_argument(
        "--allow-unauthenticated-network-access",
        action="store_true",
        help="listen beyond loopback with no keys, which makes everyone who can connect an admin",
    )


def run(args: argparse.Namespace) -> int:
    if args.workers < 1 or not 0 <= args.port <= _LAST_PORT:
        raise StartupError(f"--workers must be at least 1, and --port from 0 to {_LAST_PORT}")
    # Uvicorn raises the signal again once it has stopped. The default action would skip the clean-up below.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    # Until the service is up there is nothing to reload, and the default action would end it.
    signal.signal(signal.SIGHUP, lambda *_: None)
    _, config = configure_process(args.config)
    check_bind(config, args.host, args.allow_unauthenticated_network_access)
    _allow_more_open_files()
    listen_url = os.environ.get("INQUEST_DATABASE_LISTEN_URL")
    listen_dsn = asyncpg_dsn(listen_url) if listen_url else None
    with database_dsn() as dsn:
        settings = uvicorn.Config(
            Replica(
                args.config,
                Deployment(dsn, listen_dsn, args.role, args.allow_unauthenticated_network_access, args.host),
            ),
            host=args.host,
            port=args.port,
            workers=args.workers,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=config.telemetry.access_log,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_CLOSE_CONNECTIONS_SECONDS,
            timeout_worker_healthcheck=_WORKER_PING_SECONDS,
        )
        if args.workers > 1:
            return _supervise(settings, dsn)
        server = uvicorn.Server(settings)
        server.run()
        return 0 if server.started else 1


def _allow_more_open_files() -> None:
    """Each stream, model call and tool call takes a descriptor, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _Supervisor(Multiprocess):
    """Passes SIGHUP on to the workers, where uvicorn would replace them and cut their running calls short."""

    def handle_hup(self) -> None:
        for process in self.processes:
            # One that is still starting has no handler yet. It watches the files, so it misses no change.
            if process.is_ready() and process.pid:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGHUP)


def _supervise(settings: uvicorn.Config, dsn: str) -> int:
    asyncio.run(_prepare_database(dsn))
    with shared_metrics(), settings.bind_socket() as listening:
        supervisor = _Supervisor(settings, [listening])
        supervisor.run()
    return int(any(process.exitcode == uvicorn.config.STARTUP_FAILURE for process in supervisor.processes))


async def _prepare_database(dsn: str) -> None:
    """Once here, so that a database that cannot be used is one error and not one per worker."""
    database = await connect(dsn, pool_size=1)
    try:
        await migrate(database)
    finally:
        await database.close()
