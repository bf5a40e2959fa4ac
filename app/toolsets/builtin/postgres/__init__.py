"""Queries in a read-only transaction, views of activity, locks, sizes and schema, and writes if they are on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.config.builtin import PostgresConfig
from app.domain.json_types import Json
from app.tools.tool import Toolset
from app.toolsets.builtin.operations import Operation, Operations, Prepared, object_schema, text
from app.toolsets.builtin.postgres import access, views
from app.toolsets.builtin.postgres.reader import Reader
from app.toolsets.builtin.postgres.statement import Statement
from app.toolsets.builtin.postgres.writes import write_operations

_GUIDANCE = """\
For a slow or stuck database, start with activity and locks, and follow blocked_by to the session at the head. Look up \
tables and indexes with the schema tool. Queries are read-only, stop after {seconds:g} s and return {rows} rows at \
most, so aggregate; use EXPLAIN for a slow query."""
_ACTIVITY = """\
List Postgres sessions with their queries and waits, blockers first. Sessions that do the same are one row, with the \
oldest one's ages and query. Inquest's own are left out unless they block or linger."""
_SCHEMA = "List the tables and their columns; or, with `table`, its types, indexes, constraints and triggers."
_MAX_SQL_CHARS = 50_000


@asynccontextmanager
async def open_toolset(config: PostgresConfig) -> AsyncIterator[Toolset]:
    reader = Reader(config)

    def plan(sql: str) -> Prepared:
        statement = Statement.of(sql)
        return Prepared(statement.sql, partial(reader.read, statement))

    def view(name: str, description: str, sql: str) -> Operation:
        return Operation(name, description, object_schema({}), lambda _: plan(" ".join(sql.split())))

    def describe(arguments: Json) -> Prepared:
        table = arguments.get("table")
        statement = Statement.of(views.definition_of(table) if table else views.TABLES)
        read = partial(reader.read, statement, config.lock_timeout_seconds)
        return Prepared(f"Describe {table or 'the tables'} from the system catalogue", read)

    table = object_schema({"table": text("A table or view, as SQL names it", maxLength=300)})
    schema = object_schema({"sql": text("One SELECT, WITH, EXPLAIN or SHOW", maxLength=_MAX_SQL_CHARS)}, "sql")
    operations = [
        Operation("query", "Run a read-only SQL query.", schema, lambda arguments: plan(arguments["sql"])),
        view("activity", _ACTIVITY, views.ACTIVITY),
        view("locks", "List sessions that wait for a lock, and the sessions that block them.", views.LOCKS),
        view("sizes", "List the largest tables, with dead rows, scans and last vacuum.", views.SIZES),
        Operation("schema", _SCHEMA, table, describe),
        *write_operations(config),
    ]
    instructions = _GUIDANCE.format(seconds=config.statement_timeout_seconds, rows=config.max_rows)
    yield Operations(
        "postgres",
        config,
        operations,
        instructions=instructions,
        definition=reader.address,
        probe=Prepared("Try each URL", partial(access.probe, reader, config)),
        cautions=partial(access.cautions, reader),
    )
