"""Deletes what is past its time, in batches that several replicas can share."""

from datetime import UTC, datetime, timedelta

from app.config.service import RetentionConfig
from app.store import artifacts, console_sessions, feed, slack_deliveries
from app.store.database import Database
from app.store.jobs.statements import PRUNE_LOG

_BATCH = 500
_JOB_LOG_SECONDS = 600
_FEED_SECONDS = 7 * 86_400

_CONVERSATIONS = f"""
    SELECT c.id FROM turns t JOIN conversations c ON c.id = t.conversation_id
    WHERE t.finished_at < $1
    AND NOT EXISTS (SELECT FROM turns later WHERE later.conversation_id = c.id AND later.number > t.number)
    LIMIT {_BATCH} FOR UPDATE OF c SKIP LOCKED"""
# A second look, now that the locks keep new turns out.
_DELETE_CONVERSATIONS = """
    DELETE FROM conversations c WHERE id = ANY($2::uuid[])
    AND NOT EXISTS (SELECT FROM turns WHERE conversation_id = c.id AND (finished_at IS NULL OR finished_at >= $1))"""
# The last event stays, so that a late reader still learns how the turn ended.
_EVENTS = f"""
    DELETE FROM events e USING (
        SELECT id, last_event_id FROM turns t
        WHERE finished_at < $1 AND finished_at >= $2 AND EXISTS (SELECT FROM events WHERE turn_id = t.id AND id = 1)
        ORDER BY finished_at LIMIT {_BATCH} FOR NO KEY UPDATE SKIP LOCKED
    ) old WHERE e.turn_id = old.id AND e.id < old.last_event_id RETURNING 1"""
_JOURNAL = f"""
    DELETE FROM tool_call_attempts WHERE id = ANY(ARRAY(
        SELECT id FROM tool_call_attempts a WHERE created_at < $1 AND finished_at < $1
        AND (status <> 'outcome_unknown' OR settlement IS NOT NULL)
        AND NOT EXISTS (SELECT FROM turns t WHERE t.id = a.turn_id AND t.finished_at IS NULL)
        LIMIT {_BATCH} FOR UPDATE SKIP LOCKED)) RETURNING 1"""


def _ago(seconds: float) -> datetime:
    return datetime.now(UTC) - timedelta(seconds=seconds)


class Retention:
    """Deletes the events, conversations, artifacts and attempts that are older than the `retention` settings allow."""

    def __init__(self, database: Database, config: RetentionConfig) -> None:
        self._database = database
        self._config = config
        # Turns that ended before this were dealt with by an earlier pass.
        self._events_swept_to = datetime.fromtimestamp(0, UTC)

    @property
    def interval_seconds(self) -> float:
        return max(1, min(60, *(seconds or 60 for seconds in self._config.model_dump().values())))

    async def sweep(self) -> None:
        await self._until_done(PRUNE_LOG, _ago(_JOB_LOG_SECONDS))
        await self._until_done(console_sessions.PRUNE)
        await self._until_done(slack_deliveries.PRUNE)
        # An entry does not outlive its event, or a reader that resumes would skip it and never know.
        await self._until_done(feed.PRUNE, _ago(min(self._config.events_seconds or _FEED_SECONDS, _FEED_SECONDS)))
        if self._config.conversations_seconds:
            while await self._delete_conversations(_ago(self._config.conversations_seconds)):
                pass
        await artifacts.sweep(self._database)
        if self._config.events_seconds:
            cutoff = _ago(self._config.events_seconds)
            await self._until_done(_EVENTS, cutoff, self._events_swept_to)
            self._events_swept_to = cutoff - timedelta(hours=1)
        if self._config.journal_seconds:
            await self._until_done(_JOURNAL, _ago(self._config.journal_seconds))

    async def _until_done(self, query: str, *arguments: object) -> None:
        while await self._database.fetch(query, *arguments):
            pass

    async def _delete_conversations(self, cutoff: datetime) -> bool:
        async with self._database.transaction() as connection:
            ids = [row["id"] for row in await connection.fetch(_CONVERSATIONS, cutoff)]
            await connection.fetch(_DELETE_CONVERSATIONS, cutoff, ids)
        return bool(ids)
