"""Takes turns and webhook deliveries from the queue."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from pgqueuer import Job, QueueManager

from app.store.database import patiently
from app.store.jobs.queue import POLL, TURN_JOB, WEBHOOK_JOB, Queue
from app.turns.engine import observing, transitions
from app.turns.engine.commit import revise
from app.turns.engine.run import Run
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState

_JOBS_AT_ONCE = 200
_HANDOVER_SECONDS = 5


async def recover(runtime: Runtime, job: str) -> None:
    """Replaces a job whose worker, or whose row in the queue, is gone.

    The turn gets a new job, because the old worker deletes this one if it ever wakes.
    """
    taken_over = False

    def take_over(state: TurnState) -> None:
        nonlocal taken_over
        if taken_over := state.turn.job == job:
            transitions.take_over(state, runtime.model_of(state.turn), runtime.config.worker.max_takeovers)

    turn_id = transitions.turn_of_job(job)
    await patiently(lambda: revise(runtime, turn_id, take_over))
    if taken_over:
        observing.took_over(turn_id)


class Worker:
    def __init__(self, runtime: Runtime, deliver_webhook: Callable[[Job], Awaitable[None]]) -> None:
        self._runtime = runtime
        self._config = runtime.config.worker
        self._takeover_after = timedelta(seconds=self._config.takeover_after_seconds)
        self._runs: set[Run] = set()
        self._busy_slots = 0
        self._queue = Queue(runtime.database, self._takeover_after, self._free_slots)
        self._manager = QueueManager(self._queue)
        self._manager.entrypoint(TURN_JOB)(self._handle)
        self._manager.entrypoint(WEBHOOK_JOB)(deliver_webhook)
        runtime.hub.on_job = self._queue.wake

    async def work(self) -> None:
        """Returns once it has drained."""
        await patiently(
            lambda: self._manager.run(
                dequeue_timeout=POLL,
                batch_size=_JOBS_AT_ONCE,
                # This only paces the heartbeats, at four to a takeover period; `Queue` decides what is stale.
                heartbeat_timeout=self._takeover_after / 2,
                log_aggregation_interval=timedelta(0),
            )
        )

    def drain(self) -> None:
        self._manager.shutdown.set()
        for run in self._runs:
            run.drain()
        asyncio.get_running_loop().call_later(self._config.shutdown_grace_seconds, self._interrupt)

    @property
    def drain_seconds(self) -> float:
        """The longest that a drain takes while the database is there."""
        return self._config.shutdown_grace_seconds + _HANDOVER_SECONDS

    def _interrupt(self) -> None:
        for run in self._runs:
            run.interrupt()

    def _free_slots(self) -> int:
        return self._config.max_running_turns - self._busy_slots

    async def _handle(self, job: Job) -> None:
        self._busy_slots += 1
        try:
            payload = (job.payload or b"").decode()
            if await self._queue.was_picked_before(job):
                await recover(self._runtime, payload)
            else:
                await self.run_job(payload)
        finally:
            self._busy_slots -= 1
            if self._free_slots() == 1:
                self._queue.wake()

    async def run_job(self, job: str) -> None:
        runtime = self._runtime
        state = await patiently(lambda: runtime.load(transitions.turn_of_job(job), history=True))
        if state is None or state.turn.job != job:
            return
        if state.turn.status == "running":
            await recover(runtime, job)
            return
        with observing.turn_run(state.turn):
            run = Run(runtime, state)
            self._runs.add(run)
            try:
                await run.until_released()
            finally:
                self._runs.discard(run)
