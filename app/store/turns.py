"""Reads of turns and their events."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import func, select, update

from app.domain import pause_updates
from app.domain.callers import Scope
from app.domain.encoding import encode
from app.domain.giving_way import giving_way
from app.domain.records import Attempt, Feedback, Origin, Settlement, Steer, StoredEvent, Turn
from app.store.database import Database, Fetcher
from app.store.paging import within
from app.store.tables import turns

_EVENT_PAGE = 200
_EVENT_PAGE_BYTES = 256_000


class MessageRow(BaseModel):
    body: dict[str, object]
    tokens: int
    replay: str | None


class Finding(BaseModel):
    """What a person found out about a write whose outcome was unknown."""

    tool_call_id: str
    tool_name: str
    settlement: Settlement


class TurnRows(BaseModel):
    """All that is read to work on a turn: its row, its open calls and, for a worker, its history."""

    turn: Turn
    batch: list[Attempt]
    has_remembered: bool = False
    findings: Sequence[Finding] = ()
    compacted: list[MessageRow] | None = None
    recent: list[MessageRow] | None = None


# How much is loaded with a turn: the calls that have not ended, all those of its open step, or the history too.
Depth = Literal["pending", "batch", "history"]

_TURN_AND_BATCH = """
    'turn', t,
    'batch', ARRAY(
        SELECT a FROM tool_call_attempts a WHERE a.turn_id = t.id AND a.step = t.open_step {only} ORDER BY a.seq)"""
_WITHOUT_HISTORY = f"SELECT t.id, json_build_object({_TURN_AND_BATCH})::text FROM turns t WHERE t.id = ANY($1::uuid[])"
# Only a step compacts the history, so the questions of turns that never took one can pile up past any model's window.
_MOST_TOKENS_LOADED = 3_000_000
_MOST_FINDINGS = 10
_LEFT_OUT = '{"role": "user", "content": "[An earlier question is left out for lack of room.]"}'
# Messages that are hidden from the requester are left out, and so is a compaction that another turn made of them.
_WITH_HISTORY = f"""
    SELECT t.id, json_build_object({_TURN_AND_BATCH},
        'has_remembered', EXISTS (SELECT FROM remembered_approvals r WHERE r.conversation_id = t.conversation_id),
        'findings', ARRAY(
            SELECT json_build_object('tool_call_id', tool_call_id, 'tool_name', tool_name, 'settlement', settlement)
            FROM tool_call_attempts a WHERE a.conversation_id = t.conversation_id AND settlement IS NOT NULL
            AND (hidden.first IS NULL OR a.requested_by = t.requested_by)
            ORDER BY a.finished_at DESC LIMIT {_MOST_FINDINGS}),
        'compacted', c.messages,
        'recent', ARRAY(
            SELECT json_build_object('body', CASE WHEN is_left_out THEN '{{{_LEFT_OUT}}}' ELSE body END,
                'tokens', CASE WHEN is_left_out THEN 40 ELSE tokens END, 'replay', replay)
            FROM (
                SELECT *, CASE WHEN sum(tokens) OVER (ORDER BY position DESC) - tokens > {_MOST_TOKENS_LOADED}
                    THEN body ->> 'role' = 'user' END AS is_left_out
                FROM messages m
                WHERE m.conversation_id = t.conversation_id AND m.position >= coalesce(c.message_count, 0)
                AND NOT m.position <@ ANY(hidden.ranges)
            ) m ORDER BY position)
    )::text
    FROM turns t, LATERAL (
        SELECT coalesce(array_agg(int4range(first, past)), '{{{{}}}}') AS ranges, min(first) AS first, max(past) AS past
        FROM json_array_elements(t.options -> 'hidden_messages') pair,
        LATERAL (SELECT (pair ->> 0)::int AS first, (pair ->> 1)::int AS past) bounds
    ) hidden LEFT JOIN LATERAL (
        SELECT * FROM compactions c WHERE c.conversation_id = t.conversation_id
        AND (hidden.first IS NULL OR c.message_count <= hidden.first OR c.message_count > hidden.past)
        ORDER BY c.message_count DESC LIMIT 1
    ) c ON true
    WHERE t.id = ANY($1::uuid[])"""
_LOADS: dict[Depth, str] = {
    "pending": _WITHOUT_HISTORY.format(only="AND a.finished_at IS NULL"),
    "batch": _WITHOUT_HISTORY.format(only=""),
    "history": _WITH_HISTORY.format(only=""),
}


async def read(connection: Fetcher, turn_ids: Sequence[UUID], depth: Depth) -> dict[UUID, str]:
    """Each turn's `TurnRows` as JSON. It is one statement, so all rows are of one moment."""
    return {row[0]: row[1] for row in await connection.fetch(_LOADS[depth], turn_ids)}


def parse(text: str | None) -> TurnRows | None:
    return TurnRows.model_validate_json(text) if text else None


async def load_locked(transaction: Fetcher, turn_id: UUID) -> TurnRows | None:
    # Two statements, so that the second sees all that was committed while the first waited.
    await transaction.fetch("SELECT FROM turns WHERE id = $1 FOR NO KEY UPDATE", turn_id)
    return parse((await read(transaction, [turn_id], "batch")).get(turn_id))


async def stamp_of(database: Database, turn_id: UUID) -> int | None:
    rows = await database.fetch("SELECT stamp FROM turns WHERE id = $1", turn_id)
    return rows[0]["stamp"] if rows else None


async def set_feedback(database: Database, turn_id: UUID, feedback: Feedback) -> None:
    """It needs no fence, as no commit writes this column of an existing turn."""
    await database.run(update(turns).filter_by(id=turn_id).values(feedback=feedback.model_dump(mode="json")))


async def add_steer(database: Database, turn_id: UUID, steer: Steer, after: int) -> bool:
    """False if the turn has ended, or has more than `after` of them by now. It leaves the worker's fence alone."""
    query = """
        UPDATE turns SET steers = (coalesce(steers::jsonb, '[]') || $2::text::jsonb)::json
        WHERE id = $1 AND finished_at IS NULL AND coalesce(json_array_length(steers), 0) = $3 RETURNING 1"""
    return bool(await database.fetch(query, turn_id, encode([steer]), after))


async def steers_of(database: Database, turn_id: UUID) -> tuple[Steer, ...]:
    rows = await database.run(select(turns.c.steers).filter_by(id=turn_id))
    return tuple(Steer.model_validate(steer) for row in rows for steer in row["steers"] or ())


async def by_idempotency_key(database: Database, tenant: str, requested_by: str, key: str) -> Turn | None:
    rows = await database.run(select(turns).filter_by(tenant=tenant, requested_by=requested_by, idempotency_key=key))
    return Turn.model_validate(rows[0]) if rows else None


async def of_conversation(database: Database, conversation_id: UUID, scope: Scope) -> list[Turn]:
    query = select(turns).filter_by(conversation_id=conversation_id).where(within(scope, turns))
    rows = await database.run(query.order_by(turns.c.number))
    return [Turn.model_validate(row) async for row in giving_way(rows)]


async def latest_of(database: Database, conversation_id: UUID) -> Turn | None:
    query = select(turns).filter_by(conversation_id=conversation_id).order_by(turns.c.number.desc())
    rows = await database.run(query.limit(1))
    return Turn.model_validate(rows[0]) if rows else None


async def hidden_messages(database: Database, conversation_id: UUID, scope: Scope) -> tuple[tuple[int, int], ...]:
    """The positions, from and up to, of the messages of each turn that lies outside the scope."""
    if scope.requested_by is None:
        return ()
    first = func.lag(turns.c.message_count, 1, 0).over(order_by=turns.c.number)
    spans = (
        select(turns.c.requested_by, first.label("first"), turns.c.message_count)
        .filter_by(conversation_id=conversation_id)
        .subquery()
    )
    rows = await database.run(select(spans).where(spans.c.requested_by != scope.requested_by))
    return tuple((row["first"], row["message_count"]) for row in rows)


async def events_after(database: Database, turn_id: UUID, event_id: int) -> list[StoredEvent]:
    """A page that is bounded in count and, past its first event, in size."""
    query = f"""
        SELECT id, name, data FROM (
            SELECT *, sum(octet_length(data)) OVER (ORDER BY id) - octet_length(data) AS bytes_before
            FROM events WHERE turn_id = $1 AND id > $2 ORDER BY id LIMIT {_EVENT_PAGE}
        ) page WHERE bytes_before < {_EVENT_PAGE_BYTES} ORDER BY id"""
    page = [StoredEvent(*row) for row in await database.fetch(query, turn_id, event_id)]
    if not (update := next((event for event in page if event.name == pause_updates.NAME), None)):
        return page
    pause = """
        SELECT id, name, data FROM events WHERE turn_id = $1 AND id < $2 AND name IN ('approval_required', $3)
        AND id >= (SELECT max(id) FROM events WHERE turn_id = $1 AND id < $2 AND name = 'approval_required')
        ORDER BY id"""
    earlier = [StoredEvent(*row) for row in await database.fetch(pause, turn_id, update.id, pause_updates.NAME)]
    # With none, retention has deleted them in between, and the next read will find only the turn's ending.
    return (
        pause_updates.expand(earlier, page, _EVENT_PAGE_BYTES)
        if earlier
        else await events_after(database, turn_id, page[-1].id)
    )


async def count_queued(database: Database) -> Counter[tuple[Origin, str]]:
    query = "SELECT origin, tenant, count(*) FROM turns WHERE job IS NOT NULL AND status = 'queued' GROUP BY 1, 2"
    return Counter({(origin, tenant): count for origin, tenant, count in await database.fetch(query)})


async def count_open(database: Database) -> dict[str, int]:
    query = """
        SELECT status, count(*) FROM turns WHERE job IS NOT NULL GROUP BY status
        UNION ALL SELECT 'paused', count(*) FROM turns WHERE expires_at IS NOT NULL"""
    return {"queued": 0, "running": 0} | {row["status"]: row["count"] for row in await database.fetch(query)}


async def expired_at(database: Database, moment: datetime, limit: int) -> list[UUID]:
    query = "SELECT id FROM turns WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2"
    return [row["id"] for row in await database.fetch(query, moment, limit)]
