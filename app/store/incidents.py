"""Reads earlier investigations. Every text is cut by the query, so that a huge one is never loaded."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import select

from app.domain.callers import Scope
from app.domain.incidents import Incident
from app.domain.records import TurnOptions
from app.store.database import Database
from app.store.paging import within
from app.store.tables import turn_words, turns

_MOST_WRITES = 8
_KEY_CHARS = 256


def _visible(row: str) -> str:
    return f"{row}.tenant = $2 AND ($3::text IS NULL OR {row}.requested_by = $3)"


def _past_turn(t: str) -> str:
    return f"""json_build_object(
        'id', {t}.id, 'conversation_id', {t}.conversation_id, 'created_at', {t}.created_at, 'status', {t}.status,
        'ask', left({t}.ask, 4000), 'error', {t}.error, 'finish_reason', {t}.progress ->> 'finish_reason',
        'analysis', left({t}.analysis, 4000) || right(substr({t}.analysis, 4001), 4000),
        'sections', (
            SELECT json_object_agg(key, left(value, 4000) || right(substr(value, 4001), 4000))
            FROM json_each_text({t}.sections)))"""


_WRITES = f"FROM tool_call_attempts a WHERE a.conversation_id = t.conversation_id AND {_visible('a')}"
_INCIDENTS = f"""
    SELECT t.id, json_build_object(
        'turn', {_past_turn("t")},
        'latest', (
            SELECT {_past_turn("l")} FROM turns l
            WHERE l.conversation_id = t.conversation_id AND l.number > t.number AND {_visible("l")}
            ORDER BY l.number DESC LIMIT 1),
        'feedback', coalesce(t.feedback, (
            SELECT r.feedback FROM turns r
            WHERE r.conversation_id = t.conversation_id AND r.feedback IS NOT NULL AND {_visible("r")}
            ORDER BY r.number DESC LIMIT 1)),
        'write_count', (SELECT count(*) {_WRITES} AND a.effect = 'write'),
        'writes', ARRAY(
            SELECT json_build_object(
                'description', left(w.description, 2000), 'status', w.status, 'settlement', w.settlement,
                'remark', left(coalesce(w.feedback, w.result), 2000), 'is_undo', w.undoes IS NOT NULL,
                'was_undone', EXISTS (SELECT {_WRITES} AND a.undoes = w.id AND a.status = 'succeeded'))
            FROM (SELECT a.* {_WRITES} AND a.effect = 'write' ORDER BY a.seq DESC LIMIT {_MOST_WRITES}) w
            ORDER BY w.seq)
    )::text
    FROM turns t WHERE t.id = ANY($1::uuid[]) AND {_visible("t")}"""


async def read(database: Database, scope: Scope, turn_ids: Sequence[UUID]) -> list[Incident]:
    """In the order given, without any that has been deleted meanwhile."""
    found = {row[0]: row[1] for row in await database.fetch(_INCIDENTS, turn_ids, scope.tenant, scope.requested_by)}
    return [Incident.model_validate_json(found[turn_id]) for turn_id in turn_ids if turn_id in found]


async def of_alert(database: Database, scope: Scope, fingerprint: str, name: str | None, most: int) -> dict[UUID, bool]:
    """The newest turns of this alert, then of others of its name. With each, whether it is this very alert's."""
    has_worked = turn_words.c.is_incident | (turns.c.status == "paused")
    newest = (
        select(turn_words.c.turn_id)
        .join(turns)
        .where(within(scope, turn_words), has_worked)
        .order_by(turn_words.c.created_at.desc())
    )
    own = await database.run(newest.where(turn_words.c.alert_id == fingerprint[:_KEY_CHARS]).limit(most))
    found = {row["turn_id"]: True for row in own}
    if name and len(found) < most:
        for row in await database.run(newest.where(turn_words.c.alert_name == name[:_KEY_CHARS]).limit(most)):
            if len(found) < most:
                found.setdefault(row["turn_id"], False)
    return found


async def options_of(database: Database, turn_id: UUID) -> TurnOptions:
    (row,) = await database.run(select(turns.c.options).filter_by(id=turn_id))
    return TurnOptions.model_validate(row["options"])
