"""Runs one statement on a connection of its own, so that no setting or lock outlives it, and never commits."""

import csv
import io
from collections.abc import Sequence

import asyncpg

from app.config.builtin import PostgresConfig
from app.config.postgres_url import APPLICATION_NAME
from app.tools.tool import Outcome
from app.toolsets.builtin.postgres.functions import function_with_effects
from app.toolsets.builtin.postgres.server import ERRORS, Connection, Server, explain, settings
from app.toolsets.builtin.postgres.statement import Statement

_MOST_CELL_CHARS = 4_000
_MOST_RESULT_CHARS = 4_000_000


class Reader:
    """Answers queries as CSV, from the server of `url`."""

    def __init__(self, config: PostgresConfig) -> None:
        self._config = config
        self._server = Server(config.url, APPLICATION_NAME)
        self.address = self._server.url.address

    async def read(self, statement: Statement, lock_seconds: float = 0) -> Outcome:
        try:
            async with self._server.connection() as connection:
                return await self._read(connection, statement, lock_seconds)
        except ERRORS as error:
            return Outcome("failure", explain(error))

    async def _read(self, connection: Connection, statement: Statement, lock_seconds: float) -> Outcome:
        limits = settings("LOCAL", statement_seconds=self._config.statement_timeout_seconds, lock_seconds=lock_seconds)
        await connection.execute(f"BEGIN READ ONLY; {limits}")
        if function := await function_with_effects(connection, statement.called, self._config.trusted_functions):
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
