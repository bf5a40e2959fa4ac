"""`postgres_cancel` and `postgres_terminate`: signals that can reach only the session and the work that were shown."""

from datetime import datetime
from typing import Literal

import asyncpg

from app.tools.tool import Outcome, Plan, PlanFailed
from app.toolsets.builtin.postgres.server import ERRORS, explain, is_refusal
from app.toolsets.builtin.postgres.writes.database import WriteDatabase, identify, stale_outcome

Verb = Literal["cancel", "terminate"]

_SESSION = """
SELECT backend_type, backend_start, xact_start, query_start, state, datname, usename, application_name,
       coalesce(host(client_addr), 'a local socket') AS client, query, backend_xid IS NOT NULL AS has_written,
       date_trunc('second', now() - state_change)::text AS in_state_for,
       (SELECT count(DISTINCT waiting.pid) FROM pg_locks AS waiting
        WHERE NOT granted AND $1 = ANY (pg_blocking_pids(waiting.pid))) AS blocked,
       current_setting('is_superuser')::bool OR NOT coalesce((SELECT rolsuper FROM pg_roles WHERE oid = usesysid), true)
           AND (pg_has_role(usesysid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')) AS may_signal
FROM pg_stat_activity WHERE pid = $1 AND pid <> pg_backend_pid()
"""
# One statement checks and signals, so that a reused pid or newer work is not hit.
_SIGNALS: dict[Verb, str] = {
    "cancel": """
        SELECT pg_cancel_backend(pid) FROM pg_stat_activity
        WHERE pid = $1 AND backend_start = $2 AND query_start = $3 AND state = 'active'""",
    "terminate": """
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE pid = $1 AND backend_start = $2 AND xact_start IS NOT DISTINCT FROM $3""",
}
# The work that each one throws away, and the column with its start. A pooled session soon does someone else's.
_WORK: dict[Verb, tuple[str, str]] = {"cancel": ("query", "query_start"), "terminate": ("transaction", "xact_start")}


class Signal:
    """One signal to one session."""

    def __init__(self, database: WriteDatabase, verb: Verb, pid: int) -> None:
        self._database, self._verb, self._pid = database, verb, pid
        self._work, self._work_start = _WORK[verb]

    async def plan(self) -> Plan:
        async with self._database.planning() as (connection, identity):
            session = self._signallable(await connection.fetchrow(_SESSION, self._pid))
        started, work_started = session["backend_start"].isoformat(), session[self._work_start]
        work_started = work_started and work_started.isoformat()
        who = f"{session['usename'] or session['backend_type']} from {session['client']}"
        what = "Cancels the query of" if self._verb == "cancel" else "Ends"
        summary = (
            f"{what} session {self._pid} ({who}, application {session['application_name'] or 'unnamed'}), which has "
            f"been {session['state']} for {session['in_state_for']} and blocks {session['blocked']} other sessions. "
            f"Its latest query: {session['query']}"
        )
        name = f"session {self._pid}"
        lines = [f"--- {name}", f"+++ {name}", f"{' ' if self._verb == 'cancel' else '-'}{who}, since {started}"]
        if work_started:
            lines.append(f"-{self._work} since {work_started}")
        if self._verb == "cancel":
            lines += (f"-{line}" for line in session["query"].splitlines())
        return Plan(
            target=self._database.target(name, session["datname"]),
            summary=summary,
            detail="\n".join(lines),
            pins=identity.pins | {"session": started, self._work: work_started},
            warnings=("What its transaction has written is rolled back.",) if session["has_written"] else (),
        )

    def _signallable(self, session: asyncpg.Record | None) -> asyncpg.Record:
        name = f"Session {self._pid}"
        if session is None:
            raise PlanFailed(f"There is no session {self._pid} at {self._database.url.server}.")
        if session["backend_start"] is None:
            raise PlanFailed(f"{name} is hidden from the role of `write_url`, which needs pg_read_all_stats.")
        if session["backend_type"] not in ("client backend", "autovacuum worker"):
            raise PlanFailed(f"{name} is not a client's, but Postgres's own {session['backend_type']}.")
        if not session["may_signal"]:
            needs = "pg_signal_backend, or to be a superuser for a superuser's or autovacuum's session"
            raise PlanFailed(f"{name} cannot be signalled by the role of `write_url`, which needs {needs}.")
        if self._verb == "cancel" and session["state"] != "active":
            raise PlanFailed(f"{name} is {session['state']}, with no query to cancel. Only ending it frees its locks.")
        return session

    async def run(self, plan: Plan) -> Outcome:
        starts = [start and datetime.fromisoformat(start) for start in (plan.pins["session"], plan.pins[self._work])]
        is_sent = False
        try:
            async with self._database.connection() as connection:
                if stale := stale_outcome(plan, (await identify(connection)).pins):
                    return stale
                is_sent = True
                signalled = await connection.fetchval(_SIGNALS[self._verb], self._pid, *starts)
        except ERRORS as error:
            return Outcome("uncertain" if is_sent and not is_refusal(error) else "failure", explain(error))
        if not signalled:
            return Outcome(
                "stale", f"No signal was sent: session {self._pid}, or its {self._work}, is not the one shown."
            )
        return Outcome(
            "success", f"Session {self._pid} was told to {'end' if self._verb == 'terminate' else 'cancel its query'}."
        )
