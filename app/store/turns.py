"""Reads of turns and their events."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel
from sqlalchemy import select

from app.domain.records import Attempt, StoredEvent, Turn
from app.store.database import Database, Fetcher
from app.store.tables import turns

_EVENT_PAGE = 200
_EVENT_PAGE_BYTES = 256_000


class MessageRow(BaseModel):
    body: dict[str, object]
    tokens: int
    replay: str | None


class TurnRows(BaseModel):
    """All that is read to work on a turn: its row, its open calls and, for a worker, its history."""

    turn: Turn
    batch: list[Attempt]
    has_remembered: bool = False
    compacted: list[MessageRow] | None = None
    recent: list[MessageRow] | None = None


_TURN_AND_BATCH = """
    'turn', t,
    'batch', ARRAY(
        SELECT a FROM tool_call_attempts a WHERE a.turn_id = t.id AND a.step = t.open_step ORDER BY a.seq)"""
_LOAD = f"SELECT t.id, json_build_object({_TURN_AND_BATCH})::text FROM turns t WHERE t.id = ANY($1::uuid[])"
_LOAD_WITH_HISTORY = f"""
    SELECT t.id, json_build_object({_TURN_AND_BATCH},
        'has_remembered', EXISTS (SELECT FROM remembered_approvals r WHERE r.conversation_id = t.conversation_id),
        'compacted', c.messages,
        'recent', ARRAY(
            SELECT m FROM messages m
            WHERE m.conversation_id = t.conversation_id AND m.position >= coalesce(c.message_count, 0)
            ORDER BY m.position)
    )::text
    FROM turns t LEFT JOIN LATERAL (
        SELECT * FROM compactions c WHERE c.conversation_id = t.conversation_id ORDER BY c.message_count DESC LIMIT 1
    ) c ON true
    WHERE t.id = ANY($1::uuid[])"""


async def read(connection: Fetcher, turn_ids: Sequence[UUID], *, history: bool) -> dict[UUID, str]:
    """Each turn's `TurnRows` as JSON. It is one statement, so all rows are of one moment."""
    return {row[0]: row[1] for row in await connection.fetch(_LOAD_WITH_HISTORY if history else _LOAD, turn_ids)}


def parse(text: str | None) -> TurnRows | None:
    return TurnRows.model_validate_json(text) if text else None


async def load_locked(transaction: Fetcher, turn_id: UUID) -> TurnRows | None:
    # Two statements, so that the second sees all that was committed while the first waited.
    await transaction.fetch("SELECT FROM turns WHERE id = $1 FOR NO KEY UPDATE", turn_id)
    return parse((await read(transaction, [turn_id], history=False)).get(turn_id))


async def stamp_of(database: Database, turn_id: UUID) -> int | None:
    rows = await database.fetch("SELECT stamp FROM turns WHERE id = $1", turn_id)
    return rows[0]["stamp"] if rows else None


async def by_idempotency_key(database: Database, tenant: str, requested_by: str, key: str) -> Turn | None:
    rows = await database.run(select(turns).filter_by(tenant=tenant, requested_by=requested_by, idempotency_key=key))
    return Turn.model_validate(rows[0]) if rows else None


async def of_conversation(database: Database, conversation_id: UUID, *, latest_only: bool = False) -> list[Turn]:
    query = select(turns).filter_by(conversation_id=conversation_id).order_by(turns.c.number.desc())
    rows = await database.run(query.limit(1) if latest_only else query)
    return [Turn.model_validate(row) for row in reversed(rows)]


async def events_after(database: Database, turn_id: UUID, event_id: int) -> list[StoredEvent]:
    """A page that is bounded in count and, past its first event, in size."""
    query = f"""
        SELECT id, name, data FROM (
            SELECT *, sum(octet_length(data)) OVER (ORDER BY id) - octet_length(data) AS bytes_before
            FROM events WHERE turn_id = $1 AND id > $2 ORDER BY id LIMIT {_EVENT_PAGE}
        ) page WHERE bytes_before < {_EVENT_PAGE_BYTES} ORDER BY id"""
    return [StoredEvent(*row) for row in await database.fetch(query, turn_id, event_id)]


async def count_queued(database: Database) -> int:
    ((count,),) = await database.fetch("SELECT count(*) FROM turns WHERE job IS NOT NULL AND status = 'queued'")
    return int(count)


async def count_open(database: Database) -> dict[str, int]:
    query = """
        SELECT status, count(*) FROM turns WHERE job IS NOT NULL GROUP BY status
        UNION ALL SELECT 'paused', count(*) FROM turns WHERE expires_at IS NOT NULL"""
    return {"queued": 0, "running": 0} | {row["status"]: row["count"] for row in await database.fetch(query)}


async def expired_at(database: Database, moment: datetime, limit: int) -> list[UUID]:
    query = "SELECT id FROM turns WHERE expires_at <= $1 ORDER BY expires_at LIMIT $2"
    return [row["id"] for row in await database.fetch(query, moment, limit)]
