"""A scratch Postgres, for code that runs outside an event loop."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import asyncpg
from anyio.from_thread import BlockingPortal, start_blocking_portal

from app.evaluation.systems.programs import scratch_folder
from app.store.database import connect
from app.store.embedded.cluster import SUPERUSER
from app.store.embedded.server import embedded_postgres
from app.store.migrate import migrate

# A template with Inquest's own tables.
MIGRATED = "migrated"


@dataclass(frozen=True)
class Session:
    """One open connection, which can hold a lock or wait for one."""

    portal: BlockingPortal
    connection: "asyncpg.Connection[asyncpg.Record]"

    def run(self, script: str) -> None:
        self.portal.call(self.connection.execute, script)

    def value(self, query: str, *arguments: object) -> Any:
        return self.portal.call(self.connection.fetchval, query, *arguments)

    def start(self, script: str) -> "Future[str]":
        """For a statement that will block."""
        return self.portal.start_task_soon(self.connection.execute, script)


@dataclass(frozen=True)
class Postgres:
    """A running cluster, in which each incident or test makes a database of its own."""

    portal: BlockingPortal
    admin_url: str

    def url(self, database: str, user: str = SUPERUSER) -> str:
        return self.admin_url.replace(f"//{SUPERUSER}@/postgres?", f"//{user}@/{database}?")

    @contextmanager
    def session(self, database: str, user: str = SUPERUSER, application: str = "psql") -> Iterator[Session]:
        settings = {"application_name": application}
        connection = self.portal.call(partial(asyncpg.connect, self.url(database, user), server_settings=settings))
        try:
            yield Session(self.portal, connection)
        finally:
            self.portal.call(connection.terminate)

    @contextmanager
    def database(self, prefix: str, template: str = "template0") -> Iterator[str]:
        """The name of a new database."""
        name = f"{prefix}_{uuid4().hex[:6]}"
        with self.session("postgres") as admin:
            admin.run(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield name
        finally:
            with self.session("postgres") as admin:
                admin.run(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    with scratch_folder() as folder, embedded_postgres(folder) as url, start_blocking_portal() as portal:
        postgres = Postgres(portal, url)
        with postgres.session("postgres") as admin:
            admin.run(f"CREATE DATABASE {MIGRATED}")
        portal.call(_migrate, postgres.url(MIGRATED))
        yield postgres


async def _migrate(dsn: str) -> None:
    database = await connect(dsn, pool_size=1)
    try:
        await migrate(database)
    finally:
        await database.close()
