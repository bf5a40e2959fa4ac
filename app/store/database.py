"""The connection pools. A statement commits by itself unless it is inside `transaction`."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Protocol, TypeVar

import asyncpg
import orjson
from sqlalchemy import Executable, RowMapping, event
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.dialects.postgresql.asyncpg import AsyncAdapt_asyncpg_dbapi
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from app.domain.encoding import encode
from app.domain.errors import StartupError, Unavailable

T = TypeVar("T")

CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 30
# A process frozen inside a transaction must lose its row locks, or they would block a takeover for good.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'"
# The loop's statements all go by index. Planning them costs more than running them, and a plan that was made while a
# table was empty must not scan it once it has grown.
_PLAN_ONCE = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "jit": "off"}
# The best index for a list depends on how rare the values of its filters are.
_PLAN_EACH = {"plan_cache_mode": "force_custom_plan", "jit": "off"}
# SQLSTATE classes: connection, read-only standby, login, missing database, deadlock, resources, shutdown, I/O.
_PASSING_STATES = ("08", "25", "28", "3D", "40", "53", "57", "58")


class DatabaseUnavailable(Unavailable):
    """Postgres could not be reached, or did not answer. The statement may or may not have taken effect."""

    code = "database_unavailable"


class Fetcher(Protocol):
    """Whatever can run plain SQL: the `Database`, or the connection of one transaction."""

    async def fetch(self, query: str, /, *arguments: object) -> list[asyncpg.Record]: ...


def new_engine(
    dsn: str,
    *,
    behind_pooler: bool,
    timeout: float | None = None,
    planning: dict[str, str] | None = None,
    **options: Any,
) -> AsyncEngine:
    connect: dict[str, Any] = {"dsn": dsn, "timeout": CONNECT_SECONDS, "command_timeout": timeout}
    if not behind_pooler:
        connect["server_settings"] = planning
    else:
        # A named statement would be looked for on a server connection that never prepared it.
        connect |= {"statement_cache_size": 0, "prepared_statement_cache_size": 0, "prepared_statement_name_func": str}
    return create_async_engine(
        "postgresql+asyncpg://",
        connect_args=connect,
        json_serializer=encode,
        json_deserializer=orjson.loads,
        hide_parameters=True,
        **options,
    )


class Database:
    """One process's connections to Postgres. Whatever shows an outage is raised as `DatabaseUnavailable`."""

    def __init__(self, dsn: str, pool_size: int, *, behind_pooler: bool, uptime_seconds: float) -> None:
        self.dsn = dsn
        self.behind_pooler = behind_pooler
        self._steady_since = time.monotonic() - uptime_seconds
        # Two pools, so that slow lists and exports cannot keep commits and heartbeats waiting.
        self._loop_engine = self._new_pool(pool_size - pool_size // 2, _PLAN_ONCE)
        self._query_engine = self._new_pool(max(pool_size // 2, 1), _PLAN_EACH)

    @property
    def steady_seconds(self) -> float:
        """How long the database has been reachable without a break."""
        return time.monotonic() - self._steady_since

    def note_break(self) -> None:
        self._steady_since = time.monotonic()

    async def run(self, statement: Executable) -> Sequence[RowMapping]:
        with self._outages():
            async with self._query_engine.connect() as connection:
                result = await connection.execute(statement)
                return result.mappings().all() if result.returns_rows else ()

    async def fetch(self, query: str, /, *arguments: object) -> list[asyncpg.Record]:
        """Plain SQL on the driver's own connection, for the statements that every step runs."""
        async with self._driver() as connection:
            return await connection.fetch(query, *arguments)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Fetcher]:
        async with self._driver() as connection:
            try:
                await connection.execute(_BEGIN)
                yield connection
                await connection.execute("COMMIT")
            except BaseException:
                # Closing rolls back, and unlike ROLLBACK it can neither fail nor be interrupted.
                connection.terminate()
                raise

    async def close(self) -> None:
        await self._loop_engine.dispose()
        await self._query_engine.dispose()

    def _new_pool(self, size: int, planning: dict[str, str]) -> AsyncEngine:
        engine = new_engine(
            self.dsn,
            behind_pooler=self.behind_pooler,
            timeout=_STATEMENT_SECONDS,
            planning=planning,
            isolation_level="AUTOCOMMIT",
            pool_size=size,
            max_overflow=0,
            pool_reset_on_return=None,
            pool_use_lifo=True,
        )
        event.listen(engine.sync_engine, "checkout", _refuse_closed)
        return engine

    @asynccontextmanager
    async def _driver(self) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
        with self._outages():
            pooled = await self._loop_engine.raw_connection()
            connection: Any = pooled.driver_connection
            try:
                yield connection
            except TimeoutError:
                connection.terminate()
                raise
            finally:
                pooled.close()

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not _may_pass(error):
                raise
            self.note_break()
            raise DatabaseUnavailable("The database cannot be reached; try again shortly") from error


def _refuse_closed(connection: Any, *_: object) -> None:
    if connection.driver_connection.is_closed():
        raise sqlalchemy_errors.DisconnectionError


def _may_pass(error: BaseException | None) -> bool:
    if isinstance(error, sqlalchemy_errors.DBAPIError):
        return error.connection_invalidated or _may_pass(error.orig)
    if isinstance(error, AsyncAdapt_asyncpg_dbapi.Error):
        return _may_pass(error.__cause__)
    if isinstance(error, asyncpg.PostgresError):
        return str(error.sqlstate).startswith(_PASSING_STATES)
    lost = OSError | sqlalchemy_errors.TimeoutError | asyncpg.InterfaceError | asyncpg.InternalClientError
    return isinstance(error, lost) and not isinstance(error, ValueError)


async def patiently(action: Callable[[], Awaitable[T]]) -> T:
    """Repeats a harmless action until the database is back."""
    try:
        return await action()
    except DatabaseUnavailable:
        waits = wait_random_exponential(0.05, max=0.5)
        async for attempt in AsyncRetrying(retry=retry_if_exception_type(DatabaseUnavailable), wait=waits):
            with attempt:
                result = await action()
        return result


async def connect(dsn: str, pool_size: int) -> Database:
    """Fails with the cause if the database cannot be used."""
    try:
        probe = await asyncpg.connect(dsn, timeout=CONNECT_SECONDS, statement_cache_size=0)
        try:
            query = "SELECT pg_backend_pid(), extract(epoch FROM now() - pg_postmaster_start_time())::float"
            ((backend, uptime),) = await probe.fetch(query)
            # A pooler gives its clients a made-up process id, so one that differs from the server's own shows a pooler.
            behind_pooler = backend != probe.get_server_pid()
        finally:
            await probe.close()
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise StartupError(f"Cannot connect to the database: {str(error) or 'timed out'}") from error
    return Database(dsn, pool_size, behind_pooler=behind_pooler, uptime_seconds=uptime)
