"""Orders to runners. One is `waiting`, and then either `withdrawn`, or `handed` to one process and `answered`.

Each change is one guarded statement, so of a handover and a withdrawal that race, exactly one happens.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from app.store.database import Database
from app.store.live.signals import CHANNEL
from app.store.runners import CONNECTED

HANDOVER_SECONDS = 12
# For a runner that seems gone. It may only have been kept away by an outage.
_BRIEF_HANDOVER_SECONDS = 2
# After an outage of the database, runners get this long to come back before anything is withdrawn.
_RETURN_SECONDS = 4
_PAGE_BYTES = 4_000_000
_RENEWED = f"now() + interval '{HANDOVER_SECONDS} s'"

# A call is handed over only while the journal has it as running.
_IS_WANTED = """
    (o.attempt_id IS NULL OR EXISTS (SELECT FROM tool_call_attempts WHERE id = o.attempt_id AND status = 'running'))"""
_IS_WAITING = f"o.tenant = $1 AND o.runner = $2 AND o.status = 'waiting' AND {_IS_WANTED}"


class Progress(NamedTuple):
    status: Literal["waiting", "withdrawn", "handed", "answered"]
    reply: str | None


@dataclass(frozen=True)
class Orders:
    """The orders of one runner."""

    database: Database
    tenant: str
    runner: str

    @property
    def signal(self) -> str:
        """Given when an order is placed."""
        return hashlib.sha256(repr((self.tenant, self.runner)).encode()).hexdigest()

    async def place(self, order_id: UUID, attempt_id: UUID | None, body: str, keep: timedelta) -> None:
        """An id that is there already stays as it is."""
        query = f"""
            WITH placed AS (
                INSERT INTO runner_orders (id, tenant, runner, attempt_id, body, status, start_by, expires_at)
                SELECT $3, $1, $2, $4, $5, 'waiting', now() + interval '1 s' * CASE
                    WHEN EXISTS (SELECT FROM runners WHERE tenant = $1 AND name = $2 AND {CONNECTED})
                    THEN {HANDOVER_SECONDS} ELSE {_BRIEF_HANDOVER_SECONDS} END, now() + $6::interval
                ON CONFLICT DO NOTHING)
            SELECT pg_notify('{CHANNEL}', $7)"""
        await self.database.fetch(query, self.tenant, self.runner, order_id, attempt_id, body, keep, self.signal)
        self.database.signals.wake(self.signal)

    async def bar(self, attempt_id: UUID, keep: timedelta) -> None:
        """Unless the write's order has been placed, sees to it that a frozen worker never can place it."""
        query = """
            INSERT INTO runner_orders (id, tenant, runner, attempt_id, body, status, start_by, expires_at)
            VALUES ($3, $1, $2, $3, '', 'withdrawn', now(), now() + $4::interval) ON CONFLICT DO NOTHING"""
        await self.database.fetch(query, self.tenant, self.runner, attempt_id, keep)

    async def progress(self, order_id: UUID) -> Progress | None:
        """Also withdraws an order that nobody took in time, and a preview or plan whose process has gone silent."""
        query = """
            WITH overdue AS (
                UPDATE runner_orders SET status = 'withdrawn' WHERE id = $1 AND $2 AND start_by <= now()
                AND (status = 'waiting' OR (status = 'handed' AND attempt_id IS NULL)) RETURNING status)
            SELECT coalesce((SELECT status FROM overdue), status), reply FROM runner_orders WHERE id = $1"""
        rows = await self.database.fetch(query, order_id, self.database.steady_seconds > _RETURN_SECONDS)
        return Progress(*rows[0]) if rows else None

    async def discard(self, order_id: UUID) -> None:
        await self.database.fetch("DELETE FROM runner_orders WHERE id = $1", order_id)

    async def hand_over(self, session: UUID, held: Sequence[UUID], most: int, *, takes_new: bool) -> list[str]:
        """The bodies of new orders, and of those that this very process was handed in a reply that it never got."""
        query = f"""
            WITH still_held AS (
                UPDATE runner_orders SET start_by = {_RENEWED}
                WHERE id = ANY($4::uuid[]) AND session = $3 AND status = 'handed' AND attempt_id IS NULL
            ), candidates AS (
                SELECT id, start_by, octet_length(body) AS bytes FROM runner_orders o
                WHERE ($6 AND {_IS_WAITING}) OR (
                    o.tenant = $1 AND o.runner = $2 AND o.status = 'handed' AND o.session = $3
                    AND o.id <> ALL($4::uuid[]) AND {_IS_WANTED})
                ORDER BY start_by LIMIT $5 FOR UPDATE OF o SKIP LOCKED
            ), page AS (SELECT id, sum(bytes) OVER (ORDER BY start_by, id) - bytes AS before FROM candidates)
            UPDATE runner_orders SET status = 'handed', session = $3, start_by = {_RENEWED}
            WHERE id = ANY(ARRAY(SELECT id FROM page WHERE before < {_PAGE_BYTES})) RETURNING body"""
        rows = await self.database.fetch(query, self.tenant, self.runner, session, held, most, takes_new)
        return [row["body"] for row in rows]

    async def any_waits(self) -> bool:
        query = f"SELECT FROM runner_orders o WHERE {_IS_WAITING} LIMIT 1"
        return bool(await self.database.fetch(query, self.tenant, self.runner))

    async def to_stop(self, running: Sequence[UUID]) -> list[UUID]:
        """Those that nobody waits for any more, or whose turn was cancelled. A write whose worker left goes on."""
        query = """
            SELECT running.id FROM unnest($3::uuid[]) AS running(id) WHERE NOT EXISTS (
                SELECT FROM runner_orders o WHERE o.id = running.id AND o.tenant = $1 AND o.runner = $2
                AND NOT EXISTS (
                    SELECT FROM tool_call_attempts a JOIN turns t ON t.id = a.turn_id
                    WHERE a.id = o.attempt_id AND t.status = 'cancelled'))"""
        rows = await self.database.fetch(query, self.tenant, self.runner, running) if running else ()
        return [row["id"] for row in rows]

    async def answer(self, order_id: UUID, session: UUID, reply: str, late_result: str | None) -> None:
        """Only the first answer of the process that has the order counts."""
        query = f"""
            WITH answered AS (
                UPDATE runner_orders SET status = 'answered', reply = $5, late_result = $6, body = ''
                WHERE id = $3 AND tenant = $1 AND runner = $2 AND session = $4 AND status = 'handed' RETURNING id)
            SELECT pg_notify('{CHANNEL}', id::text) FROM answered"""
        await self.database.fetch(query, self.tenant, self.runner, order_id, session, reply, late_result)
        self.database.signals.wake(str(order_id))

    async def add_file_part(self, order_id: UUID, session: UUID, position: int, data: bytes) -> None:
        query = """
            INSERT INTO runner_file_parts (order_id, position, data)
            SELECT id, $5, $6 FROM runner_orders
            WHERE id = $3 AND tenant = $1 AND runner = $2 AND session = $4 AND status = 'handed' FOR KEY SHARE
            ON CONFLICT DO NOTHING"""
        await self.database.fetch(query, self.tenant, self.runner, order_id, session, position, data)

    async def file_part(self, order_id: UUID, position: int) -> bytes | None:
        query = "SELECT data FROM runner_file_parts WHERE order_id = $1 AND position = $2"
        rows = await self.database.fetch(query, order_id, position)
        return bytes(rows[0]["data"]) if rows else None


async def sweep(database: Database) -> None:
    """Deletes the orders that are done with. The reply to a write that was given up becomes its `late_result`."""
    query = """
        WITH done AS (
            DELETE FROM runner_orders WHERE id = ANY(ARRAY(
                SELECT id FROM runner_orders o WHERE expires_at < now() OR (status <> 'handed' AND EXISTS (
                    SELECT FROM tool_call_attempts WHERE id = o.attempt_id AND finished_at IS NOT NULL))
                LIMIT 500 FOR UPDATE SKIP LOCKED))
            RETURNING attempt_id, late_result)
        UPDATE tool_call_attempts a SET late_result = done.late_result FROM done
        WHERE a.id = done.attempt_id AND a.status = 'outcome_unknown' AND done.late_result IS NOT NULL"""
    await database.fetch(query)
