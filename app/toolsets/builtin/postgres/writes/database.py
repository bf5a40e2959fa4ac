"""The database that writes go to, and what tells it from any other."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import asyncpg

from app.config.builtin import PostgresConfig
from app.config.postgres_url import APPLICATION_NAME
from app.domain.json_types import Json
from app.tools.tool import Outcome, Plan, PlanFailed
from app.toolsets.builtin.postgres.server import ERRORS, Connection, Server, explain, settings

_DATABASE = """
SELECT datname, oid, current_user::text, pg_is_in_recovery() FROM pg_database WHERE datname = current_database()
"""
# A copy that was restored from a backup has the same identifier, and another timeline.
_CLUSTER = "SELECT system_identifier || '/' || timeline_id FROM pg_control_system(), pg_control_checkpoint()"


@dataclass(frozen=True)
class Identity:
    """Where a connection has led."""

    database: str
    is_standby: bool
    pins: Json


async def identify(connection: Connection) -> Identity:
    """Outside a transaction."""
    ((name, oid, role, is_standby),) = await connection.fetch(_DATABASE)
    cluster = None
    # A hosted server may keep its control file to itself. Its address and the database's OID remain.
    with suppress(asyncpg.InsufficientPrivilegeError, asyncpg.FeatureNotSupportedError):
        cluster = await connection.fetchval(_CLUSTER)
    return Identity(name, is_standby, {"server": cluster, "database": [name, oid], "role": role})


def stale_outcome(plan: Plan, pins: Json) -> Outcome | None:
    moved = [name for name, value in pins.items() if plan.pins.get(name) != value]
    return Outcome("stale", f"Nothing ran, as this changed since the plan: {', '.join(moved)}.") if moved else None


class WriteDatabase(Server):
    """The server of `write_url`."""

    def __init__(self, config: PostgresConfig) -> None:
        super().__init__(config.write_url, f"{APPLICATION_NAME} write")
        self.config = config

    @asynccontextmanager
    async def planning(self) -> AsyncIterator[tuple[Connection, Identity]]:
        """A read-only transaction, any error in which is PlanFailed."""
        config = self.config
        limits = settings(
            "LOCAL", statement_seconds=config.statement_timeout_seconds, lock_seconds=config.lock_timeout_seconds
        )
        try:
            async with self.connection() as connection:
                identity = await identify(connection)
                await connection.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; {limits}")
                yield connection, identity
        except asyncpg.LockNotAvailableError:
            raise PlanFailed(
                "Another session has locked a table that the statement needs. Look at the locks."
            ) from None
        except ERRORS as error:
            raise PlanFailed(explain(error)) from None

    def target(self, what: str, database: str) -> str:
        return f"{what} in the database {database} at {self.url.server}"
