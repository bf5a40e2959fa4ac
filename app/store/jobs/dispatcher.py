"""Hands the queue's jobs to their handlers, and keeps their heartbeats going meanwhile."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from uuid import UUID

import pgqueuer
from pgqueuer.domain.errors import RetryRequested

from app.domain.jobs import Allowance, Job, JobHandler, JobKind, RetryLater
from app.store.database import Database, patiently
from app.store.jobs.queue import POLL, Queue
from app.store.jobs.standby_heart import StandbyHeart

_JOBS_AT_ONCE = 200
# As shares of a takeover period. Heartbeats are due four times in one.
_OVERDUE_AFTER = 0.4
_STANDBY_LOOKS_EVERY = 0.15


class Dispatcher:
    """One process's end of the queue. It takes as many jobs of each kind as that kind's handler allows."""

    def __init__(
        self, database: Database, process_id: UUID, handlers: Mapping[JobKind, JobHandler], takeover_seconds: float
    ) -> None:
        self._takeover_after = timedelta(seconds=takeover_seconds)
        self._handlers = {str(kind): handler for kind, handler in handlers.items()}
        self._in_hand: Counter[str] = Counter()
        self._taken_at: dict[int, float] = {}
        self._queue = Queue(database, process_id, self._takeover_after, self._allowances)
        self._standby = StandbyHeart(database.dsn, takeover_seconds * _STANDBY_LOOKS_EVERY, self._overdue_jobs)
        self._manager = pgqueuer.QueueManager(self._queue)
        for kind in handlers:
            self._manager.entrypoint(kind)(self._handle)

    async def run(self) -> None:
        """Returns after `stop`, once the jobs in hand have ended."""
        with self._standby.beating():
            await patiently(
                lambda: self._manager.run(
                    dequeue_timeout=POLL,
                    batch_size=_JOBS_AT_ONCE,
                    # This only paces the heartbeats; `Queue` decides what is stale.
                    heartbeat_timeout=self._takeover_after / 2,
                    log_aggregation_interval=timedelta(0),
                )
            )

    def wake(self) -> None:
        self._queue.wake()

    def stop(self) -> None:
        self._manager.shutdown.set()

    def _allowances(self) -> dict[str, Allowance]:
        return {kind: handler.allowance(self._in_hand[kind]) for kind, handler in self._handlers.items()}

    def _overdue_jobs(self) -> list[int]:
        """Called from the standby's thread."""
        due = time.monotonic() - self._takeover_after.total_seconds() * _OVERDUE_AFTER
        if self._queue.last_heartbeat_at > due:
            return []
        return [job_id for job_id, taken_at in self._taken_at.copy().items() if taken_at < due]

    async def _handle(self, job: pgqueuer.Job) -> None:
        kind, handler = job.entrypoint, self._handlers[job.entrypoint]
        self._in_hand[kind] += 1
        self._taken_at[job.id] = time.monotonic()
        try:
            was_abandoned = kind == "turn" and await self._queue.was_picked_before(job)
            await handler.handle(Job((job.payload or b"").decode(), job.attempts, was_abandoned))
        except RetryLater as later:
            raise RetryRequested(timedelta(seconds=later.seconds), str(later)) from None
        finally:
            was_full = not handler.allowance(self._in_hand[kind]).most_low
            self._in_hand[kind] -= 1
            del self._taken_at[job.id]
            if was_full:
                self.wake()
