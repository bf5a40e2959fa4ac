"""Connections to the database under investigation."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TypeAlias

import asyncpg
from pydantic import SecretStr

from app.config.postgres_url import read_postgres_url

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

# Whatever connecting or a statement can raise.
ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError, ValueError)

# The database may be short of connections.
_MOST_CONNECTIONS = 4
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2


class Server:
    """Gives each call a connection of its own, so that no setting or lock outlives it."""

    def __init__(self, url: SecretStr | None, application_name: str) -> None:
        self.url = read_postgres_url(url.get_secret_value() if url else "")
        self._application_name = application_name
        self._slots = asyncio.Semaphore(_MOST_CONNECTIONS)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._slots:
            connection = await asyncpg.connect(
                self.url.dsn,
                timeout=_CONNECT_SECONDS,
                statement_cache_size=0,
                server_settings={"application_name": self._application_name},
            )
            try:
                yield connection
            finally:
                # What was done stays done, however the connection ends.
                with suppress(*ERRORS):
                    await connection.close(timeout=_CLOSE_SECONDS)


def settings(scope: str, *, statement_seconds: float, lock_seconds: float = 0) -> str:
    """The statements that bound a transaction (LOCAL) or a SESSION, and make the server read strings as we do."""
    values = {
        "statement_timeout": round(statement_seconds * 1000),
        "lock_timeout": round(lock_seconds * 1000),
        # A process that freezes must not keep its locks.
        "idle_in_transaction_session_timeout": 10_000,
        "standard_conforming_strings": "on",
    }
    return "; ".join(f"SET {scope} {name} = {value}" for name, value in values.items())


def is_refusal(error: BaseException) -> bool:
    """Whether the server answered that the statement failed. After any other error, that is not known."""
    return getattr(error, "severity_en", None) == "ERROR"


def explain(error: BaseException) -> str:
    if isinstance(error, asyncpg.PostgresError):
        return str(error)
    return f"Postgres could not be queried: {str(error) or type(error).__name__}"
