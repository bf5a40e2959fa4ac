"""`postgres_execute`: plans one statement, and runs it only while its plan holds."""

from contextlib import suppress

import asyncpg

from app.tools.tool import Inverse, Outcome, Plan, PlanFailed
from app.toolsets.builtin.postgres.server import ERRORS, Connection, explain, is_refusal, settings
from app.toolsets.builtin.postgres.writes import wording
from app.toolsets.builtin.postgres.writes.database import WriteDatabase, identify, stale_outcome
from app.toolsets.builtin.postgres.writes.inverse import inverse_sql
from app.toolsets.builtin.postgres.writes.parsing import Write
from app.toolsets.builtin.postgres.writes.rows import count_rows
from app.toolsets.builtin.postgres.writes.survey import survey

_UNCOUNTED = "Its rows could not be counted without effects or more rights, so their number is not checked."
_MOST_NOTICES = 20
_INDEXES = """
SELECT indexrelid::regclass::text, indisvalid FROM pg_index
WHERE indrelid = $1 OR indrelid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = $1)
"""


class Execution:
    """One statement, from its plan to its outcome."""

    def __init__(self, database: WriteDatabase, write: Write) -> None:
        self._database, self._config, self._write, self._change = database, database.config, write, write.change
        self._notices: list[str] = []

    async def plan(self) -> Plan:
        write, change = self._write, self._change
        async with self._database.planning() as (connection, identity):
            if identity.is_standby:
                raise PlanFailed("The server of `write_url` is a standby, which takes no writes.")
            seen = await survey(connection, write, self._config.trusted_functions)
            rows = await count_rows(connection, change) if change.row_queries else None
            undo = await inverse_sql(connection, change, seen)
        same_table = identity.pins | {"table": seen.pins["table"]}
        tables = [(table, part.lock) for table, part in seen.reached if table.kind in "rp" and table.is_owned]
        return Plan(
            target=self._database.target(wording.subject(write, seen), identity.database),
            summary=wording.summary(write, seen, rows),
            detail=wording.diff(write, seen, rows),
            pins=identity.pins | seen.pins | {"rows": rows.roughly if rows else None},
            warnings=(*change.warnings, *seen.warnings(), *([_UNCOUNTED] if change.row_queries and not rows else [])),
            inverse=Inverse("postgres_execute", {"sql": undo}, same_table) if undo else None,
            request={
                "locks": [f"LOCK TABLE ONLY {table.name} IN {lock.words} MODE" for table, lock in tables],
                "most_rows": rows.bounds[1] if rows and change.is_dml else None,
            },
        )

    async def run(self, plan: Plan) -> Outcome:
        """Only an error from before anything could have been committed gets as far as here."""
        try:
            async with self._database.connection() as connection:
                if stale := stale_outcome(plan, (await identify(connection)).pins):
                    return stale
                connection.add_log_listener(self._note)
                if self._change.is_concurrent or self._change.is_vacuum:
                    return await self._run_bare(connection, plan)
                return await self._run_in_transaction(connection, plan)
        except ERRORS as error:
            return Outcome("failure", f"{explain(error)}\nNothing was changed.")

    async def _run_in_transaction(self, connection: Connection, plan: Plan) -> Outcome:
        await connection.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._limits('LOCAL')}")
        if stale := await self._recheck(connection, plan, lock=True):
            return stale
        status = await connection.execute(self._write.sql)
        most_rows = plan.request["most_rows"]
        if most_rows is not None and int(status.rpartition(" ")[2]) > most_rows:
            return Outcome(
                "stale", f"It was rolled back: it came to {status}, and its plan showed {plan.pins['rows']}."
            )
        try:
            await connection.execute("COMMIT")
        except ERRORS as error:
            if is_refusal(error):
                raise
            return Outcome("uncertain", f"The connection was lost while {status} was being committed: {error}")
        return self._success(status)

    async def _run_bare(self, connection: Connection, plan: Plan) -> Outcome:
        await connection.execute(self._limits("SESSION"))
        if stale := await self._recheck(connection, plan, lock=False):
            return stale
        before = set(map(tuple, await connection.fetch(_INDEXES, plan.pins["table"])))
        try:
            return self._success(await connection.execute(self._write.sql))
        except ERRORS as error:
            if is_refusal(error) and self._change.is_vacuum:
                return Outcome("failure", explain(error))
            left = "It may have run in part or in whole. Look for an invalid index in pg_index."
            with suppress(*ERRORS):
                changed = set(map(tuple, await connection.fetch(_INDEXES, plan.pins["table"]))) ^ before
                if is_refusal(error) and not changed:
                    return Outcome("failure", f"{explain(error)}\nNo index was changed.")
                if invalid := sorted(name for name, is_valid in changed - before if not is_valid):
                    left = f"It left an invalid index, which slows writes until it is dropped: {', '.join(invalid)}."
            return Outcome("uncertain", f"{explain(error)}\n{left}")

    async def _recheck(self, connection: Connection, plan: Plan, *, lock: bool) -> Outcome | None:
        """Under the statement's own locks, nothing can change between this look and the statement.

        DML gets them from the survey's EXPLAIN.
        """
        try:
            for locking in plan.request["locks"] if lock and not self._change.is_dml else ():
                await connection.execute(locking)
            pins = (await survey(connection, self._write, self._config.trusted_functions)).pins
        except (PlanFailed, asyncpg.UndefinedTableError, asyncpg.UndefinedColumnError) as error:
            return Outcome("stale", f"Nothing ran, as its plan no longer holds: {error}")
        if self._change.row_queries and not self._change.is_dml:
            rows = await count_rows(connection, self._change)
            pins["rows"] = rows.roughly if rows else None
        return stale_outcome(plan, pins)

    def _limits(self, scope: str) -> str:
        # A concurrent build waits for every older transaction, and blocks nobody meanwhile.
        lock_seconds = 0 if self._change.is_concurrent else self._config.lock_timeout_seconds
        return settings(scope, statement_seconds=self._config.write_seconds, lock_seconds=lock_seconds)

    def _note(self, _connection: object, notice: asyncpg.PostgresLogMessage) -> None:
        """Some statements only warn of what they skipped."""
        if len(self._notices) < _MOST_NOTICES:
            self._notices.append(f"{notice.severity}: {notice.message}")

    def _success(self, status: str) -> Outcome:
        unshown = ["The rows of RETURNING are not shown."] if "returning" in self._write.words else []
        return Outcome("success", "\n".join([status, *self._notices, *unshown]))
