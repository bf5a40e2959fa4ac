"""PgQueuer on Inquest's pool and hub."""

import asyncio
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from uuid import UUID

import orjson
from pgqueuer import Job, Queries
from pgqueuer.core.tm import TaskManager
from pgqueuer.domain.types import JobId, QueueEntrypoint, QueueManagerId
from pgqueuer.ports.driver import NotifyCallback
from pgqueuer.ports.repository import EntrypointExecutionParameter

from app.domain.jobs import Allowance
from app.store.database import Database, patiently
from app.store.faults import DatabaseUnavailable
from app.store.jobs.statements import PICK_JOBS

POLL = timedelta(seconds=1)
_NEVER_STALE = timedelta(days=365)


class Driver:
    """Runs PgQueuer's statements on our pool. It needs no LISTEN: the hub hears of jobs, and calls `wake`."""

    def __init__(self, database: Database) -> None:
        self.shutdown = asyncio.Event()
        self.tm: Any = TaskManager()
        self._database = database
        self._listener: NotifyCallback = lambda _: None

    async def fetch(self, query: str, *args: object) -> list[dict[str, object]]:
        return [dict(row) for row in await self._database.fetch(query, *args)]

    async def execute(self, query: str, *args: object) -> str:
        await patiently(lambda: self._database.fetch(query, *args))
        return ""

    async def add_listener(self, channel: str, callback: NotifyCallback) -> None:
        self._listener = callback

    async def notify(self, channel: str, payload: str) -> None:
        self._listener(payload)

    def wake(self) -> None:
        notice = {"type": "table_changed_event", "operation": "insert", "channel": "", "table": ""}
        self._listener(orjson.dumps({**notice, "sent_at": datetime.now(UTC)}))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        return None


class Queue(Queries):
    """Asks Postgres for jobs only when some may be there, and never takes over just after an outage."""

    def __init__(
        self,
        database: Database,
        process_id: UUID,
        takeover_after: timedelta,
        allowances: Callable[[], Mapping[str, Allowance]],
    ) -> None:
        self._waker = Driver(database)
        super().__init__(self._waker)
        self._database = database
        self._process_id = process_id
        self._takeover_after = takeover_after
        self._allowances = allowances
        self._next_look = 0.0
        self._answered_at = time.monotonic()
        self.last_heartbeat_at = time.monotonic()

    def wake(self) -> None:
        if self._next_look:
            self._next_look = 0
            self._waker.wake()

    async def dequeue(
        self,
        batch_size: int,
        entrypoints: dict[QueueEntrypoint, EntrypointExecutionParameter],
        queue_manager_id: QueueManagerId,
        global_concurrency_limit: int | None,
        heartbeat_timeout: timedelta,
    ) -> list[Job]:
        if time.monotonic() < self._next_look:
            return []
        # Jobs that were just handed out take their slots when they first run.
        await asyncio.sleep(0)
        self._next_look = time.monotonic() + POLL.total_seconds() / 2
        self._notice_stall()
        # After an outage every heartbeat looks stale. Healthy workers get one period to send theirs.
        steady = self._database.steady_seconds >= self._takeover_after.total_seconds()
        stale_after = self._takeover_after if steady else _NEVER_STALE
        allowed = [
            {**vars(allowance), "kind": kind, "most": min(allowance.most, batch_size)}
            for kind, allowance in self._allowances().items()
        ]
        asked_at = time.monotonic()
        try:
            rows = await self._waker.fetch(PICK_JOBS, self._process_id, stale_after, orjson.dumps(allowed).decode())
        except DatabaseUnavailable:
            return []
        has_stalled, self._answered_at = self._notice_stall(), time.monotonic()
        # What held this statement up may have held up healthy workers' heartbeats too.
        was_slow = self._answered_at - asked_at > self._takeover_after.total_seconds() / 4
        if has_stalled or was_slow:
            # Those that nobody has will go stale again.
            rows = [row for row in rows if not row["is_abandoned"]]
        if len(rows) >= batch_size:
            self._next_look = 0
        return [Job.model_validate(row) for row in rows]

    async def update_heartbeat(self, job_ids: list[JobId]) -> None:
        sent_at = time.monotonic()
        await super().update_heartbeat(job_ids)
        self.last_heartbeat_at = sent_at

    def _notice_stall(self) -> bool:
        """A long time with no answer is an outage, even with no error: a failover, a paused pooler, a hung disk."""
        if stalled := time.monotonic() - self._answered_at > (POLL * 1.5 + self._takeover_after / 2).total_seconds():
            self._database.note_break()
        return stalled

    async def was_picked_before(self, job: Job) -> bool:
        """Whether the job comes from a worker that went silent, perhaps before it could claim the turn."""
        if job.updated - job.execute_after < self._takeover_after:
            return False
        query = "SELECT FROM pgqueuer_log WHERE job_id = $1 AND status = 'picked' LIMIT 2"
        return len(await patiently(lambda: self._database.fetch(query, job.id))) > 1

    # PgQueuer asks these three to shorten its next poll. Ours is short already, and they would cost three statements
    # for each job, so they answer without asking Postgres.

    async def eligible_queued_work(self, entrypoints: list[QueueEntrypoint]) -> int:
        return 0

    async def queued_work(self, entrypoints: list[QueueEntrypoint]) -> int:
        return 0

    async def next_deferred_eta(self, entrypoints: list[QueueEntrypoint]) -> timedelta | None:
        return None
