"""Ends pauses that have expired, and replaces lost jobs. Each is safe to repeat, so every replica does it."""

import asyncio
from uuid import UUID

from app.store import runner_orders, turns
from app.store.jobs.statements import lost_jobs
from app.turns.engine import transitions
from app.turns.engine.commit import revise
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.worker.claiming import recover

_EXPIRED_AT_ONCE = 20


async def expire_if_overdue(runtime: Runtime, turn_id: UUID) -> None:
    def expire(state: TurnState) -> None:
        if transitions.is_overdue(state):
            transitions.expire(state, runtime.snapshot.model_of(state.turn))

    await revise(runtime, turn_id, expire)


async def expire_approvals(runtime: Runtime) -> None:
    while overdue := await turns.expired_at(runtime.database, transitions.now(), _EXPIRED_AT_ONCE):
        await asyncio.gather(*(expire_if_overdue(runtime, turn_id) for turn_id in overdue))


async def replace_lost_jobs(runtime: Runtime) -> None:
    for job in await lost_jobs(runtime.database):
        await recover(runtime, job)


async def sweep_runner_orders(runtime: Runtime) -> None:
    if runtime.snapshot.config.auth.has_runners:
        await runner_orders.sweep(runtime.database)
