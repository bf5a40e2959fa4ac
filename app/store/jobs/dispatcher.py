"""Hands the queue's jobs to their handlers, and keeps their heartbeats going meanwhile."""

from collections.abc import Mapping
from datetime import timedelta

import pgqueuer
from pgqueuer.domain.errors import RetryRequested

from app.domain.jobs import Job, JobHandler, JobKind, RetryLater
from app.store.database import Database, patiently
from app.store.jobs.queue import POLL, Queue

_JOBS_AT_ONCE = 200


class Dispatcher:
    """One process's end of the queue. It takes a turn's job only while fewer than `most_turns` are in hand."""

    def __init__(
        self, database: Database, handlers: Mapping[JobKind, JobHandler], takeover_seconds: float, most_turns: int
    ) -> None:
        self._takeover_after = timedelta(seconds=takeover_seconds)
        self._free_turn_slots = most_turns
        self._queue = Queue(database, self._takeover_after, lambda: self._free_turn_slots)
        self._manager = pgqueuer.QueueManager(self._queue)
        self._handlers = {str(kind): handler for kind, handler in handlers.items()}
        for kind in handlers:
            self._manager.entrypoint(kind)(self._handle_turn if kind == "turn" else self._handle)

    async def run(self) -> None:
        """Returns after `stop`, once the jobs in hand have ended."""
        await patiently(
            lambda: self._manager.run(
                dequeue_timeout=POLL,
                batch_size=_JOBS_AT_ONCE,
                # This only paces the heartbeats, at four to a takeover period; `Queue` decides what is stale.
                heartbeat_timeout=self._takeover_after / 2,
                log_aggregation_interval=timedelta(0),
            )
        )

    def wake(self) -> None:
        self._queue.wake()

    def stop(self) -> None:
        self._manager.shutdown.set()

    async def _handle_turn(self, job: pgqueuer.Job) -> None:
        self._free_turn_slots -= 1
        try:
            await self._run(job, was_abandoned=await self._queue.was_picked_before(job))
        finally:
            self._free_turn_slots += 1
            if self._free_turn_slots == 1:
                self.wake()

    async def _handle(self, job: pgqueuer.Job) -> None:
        await self._run(job, was_abandoned=False)

    async def _run(self, job: pgqueuer.Job, *, was_abandoned: bool) -> None:
        try:
            await self._handlers[job.entrypoint](Job((job.payload or b"").decode(), job.attempts, was_abandoned))
        except RetryLater as later:
            raise RetryRequested(timedelta(seconds=later.seconds), str(later)) from None
