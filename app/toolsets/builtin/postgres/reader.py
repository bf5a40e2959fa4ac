"""Runs one statement on a connection of its own, so that no setting or lock outlives it, and never commits."""

import asyncio
import csv
import io
from collections.abc import Sequence

import asyncpg

from app.config.builtin import PostgresConfig
from app.config.postgres_url import read_postgres_url
from app.tools.tool import Outcome
from app.toolsets.builtin.postgres.statement import VOLATILE_FUNCTIONS_NAMED, Statement

# The database under investigation may be short of connections.
_MOST_CONNECTIONS = 4
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_MOST_CELL_CHARS = 4_000
_MOST_RESULT_CHARS = 4_000_000


class Reader:
    def __init__(self, config: PostgresConfig) -> None:
        self._config = config
        self._url = read_postgres_url(config.url.get_secret_value() if config.url else "")
        self._slots = asyncio.Semaphore(_MOST_CONNECTIONS)
        self.address = self._url.address

    async def read(self, statement: Statement) -> Outcome:
        try:
            async with self._slots:
                connection = await asyncpg.connect(
                    self._url.dsn,
                    timeout=_CONNECT_SECONDS,
                    statement_cache_size=0,
                    server_settings={"application_name": "inquest"},
                )
                try:
                    return await self._read(connection, statement)
                finally:
                    await connection.close(timeout=_CLOSE_SECONDS)
        except asyncpg.PostgresError as error:
            return Outcome("failure", str(error))
        except (OSError, ValueError, asyncpg.InterfaceError) as error:
            return Outcome("failure", f"Postgres could not be queried: {str(error) or type(error).__name__}")

    async def _read(self, connection: "asyncpg.Connection[asyncpg.Record]", statement: Statement) -> Outcome:
        milliseconds = round(self._config.statement_timeout_seconds * 1000)
        await connection.execute(f"BEGIN READ ONLY; SET LOCAL statement_timeout = {milliseconds}")
        for (function,) in await connection.fetch(VOLATILE_FUNCTIONS_NAMED, statement.sql):
            if function not in self._config.trusted_functions and statement.may_have_effect_through(function):
                reason = "is volatile, so it may have effects that a read-only transaction does not prevent"
                return Outcome("failure", f"Nothing ran: the function {function} {reason}.")
        # Preparing refuses a second statement.
        prepared = await connection.prepare(statement.sql)
        columns = [attribute.name for attribute in prepared.get_attributes()]
        if not columns:
            return Outcome("failure", "Nothing ran: the statement returns no columns.")
        max_rows = self._config.max_rows
        cell_chars = max(1, min(_MOST_CELL_CHARS, _MOST_RESULT_CHARS // (len(columns) * max_rows)))
        if statement.is_query:
            rows = await connection.fetch(_bounded(statement.sql, len(columns), max_rows + 1, cell_chars + 1))
        else:
            rows = await prepared.fetch()
        return Outcome("success", _as_csv(columns, rows, max_rows, cell_chars) if rows else "")


def _bounded(sql: str, width: int, rows: int, cell_chars: int) -> str:
    """Postgres does the cutting, so that a huge value never reaches this process."""
    names = [f"c{index}" for index in range(width)]
    cells = ", ".join(f"pg_catalog.left({name}::text, {cell_chars})" for name in names)
    return f"SELECT {cells} FROM ({sql}\n) AS result({', '.join(names)}) LIMIT {rows}"


def _as_csv(columns: Sequence[str], rows: Sequence[asyncpg.Record], max_rows: int, cell_chars: int) -> str:
    def shown(value: str | None) -> str:
        if value is None:
            return "NULL"
        return value if len(value) <= cell_chars else f"{value[:cell_chars]}[... cut]"

    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *(map(shown, row) for row in rows[:max_rows])])
    if len(rows) > max_rows:
        table.write(f"[Only the first {max_rows} rows are shown. Aggregate or filter to see the rest.]")
    return table.getvalue().removesuffix("\n")
