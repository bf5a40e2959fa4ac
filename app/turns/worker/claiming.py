"""Takes jobs from the queue, and runs the turns that they name."""

import asyncio
from collections.abc import Mapping

from app.domain.jobs import Allowance, Job, JobHandler, JobKind
from app.store.database import patiently
from app.store.jobs.dispatcher import Dispatcher
from app.turns.engine import observing, transitions
from app.turns.engine.call_routing import CallRouter
from app.turns.engine.commit import revise
from app.turns.engine.run import Run
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState

_HANDOVER_SECONDS = 5
# Of a worker's slots. Alerts do not start in these.
_SHARE_KEPT_FOR_PEOPLE = 0.2
_UNLIMITED = 2**31 - 1


async def recover(runtime: Runtime, job: str) -> None:
    """Replaces a job whose worker, or whose row in the queue, is gone.

    The turn gets a new job, because the old worker deletes this one if it ever wakes.
    """
    snapshot, taken_over = runtime.snapshot, False

    def take_over(state: TurnState) -> None:
        nonlocal taken_over
        if taken_over := state.turn.job == job:
            transitions.take_over(state, snapshot.model_of(state.turn), snapshot.config.worker.max_takeovers)

    turn_id = transitions.turn_of_job(job)
    await patiently(lambda: revise(runtime, turn_id, take_over))
    if taken_over:
        observing.took_over(turn_id)


class Worker:
    """Runs the turns whose jobs this process picks up. `handlers` do the other kinds of job."""

    def __init__(self, runtime: Runtime, handlers: Mapping[JobKind, JobHandler]) -> None:
        self._runtime = runtime
        self._config = config = runtime.snapshot.config.worker
        self._runs: set[Run] = set()
        handlers = {**handlers, "turn": self}
        self._dispatcher = Dispatcher(runtime.database, runtime.process.id, handlers, config.takeover_after_seconds)
        runtime.hub.on_job = self._dispatcher.wake

    async def work(self) -> None:
        """Returns once it has drained."""
        await self._dispatcher.run()

    def drain(self) -> None:
        self._dispatcher.stop()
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

    def allowance(self, in_hand: int) -> Allowance:
        limits, slots = self._runtime.snapshot.config.limits, self._config.max_running_turns
        return Allowance(
            most=max(slots - in_hand, 0),
            most_low=max(slots - int(slots * _SHARE_KEPT_FOR_PEOPLE) - in_hand, 0),
            lane_limit=limits.per_tenant.max_running_turns,
            lane_limits={name: limits.of_tenant(name).max_running_turns or _UNLIMITED for name in limits.tenants},
        )

    async def handle(self, job: Job) -> None:
        if job.was_abandoned:
            await recover(self._runtime, job.payload)
        else:
            await self.run_job(job.payload)

    async def run_job(self, job: str) -> None:
        runtime = self._runtime
        state = await patiently(lambda: runtime.load(transitions.turn_of_job(job), "history"))
        if state is None or state.turn.job != job:
            return
        if state.turn.status == "running":
            await recover(runtime, job)
            return
        with observing.turn_run(state.turn):
            run = Run(runtime, state, await patiently(lambda: CallRouter.for_turn(runtime, runtime.snapshot, state)))
            self._runs.add(run)
            try:
                await run.until_released()
            finally:
                self._runs.discard(run)
