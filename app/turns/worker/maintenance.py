"""Periodic work. Every replica does it; each duty is safe to repeat, so none waits for a replica that has died."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from uuid import UUID

from app.store import turns
from app.store.database import DatabaseUnavailable
from app.turns.engine import transitions
from app.turns.engine.commit import revise
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.worker.claiming import recover

log = logging.getLogger(__name__)

_EXPIRED_AT_ONCE = 20


async def every(seconds: float, duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await duty()
        except DatabaseUnavailable:
            pass
        except Exception:
            log.exception("A periodic duty failed")


async def expire_if_overdue(runtime: Runtime, turn_id: UUID) -> None:
    def expire(state: TurnState) -> None:
        if transitions.is_overdue(state):
            transitions.expire(state, runtime.model_of(state.turn))

    await revise(runtime, turn_id, expire)


async def expire_approvals(runtime: Runtime) -> None:
    while overdue := await turns.expired_at(runtime.database, transitions.now(), _EXPIRED_AT_ONCE):
        await asyncio.gather(*(expire_if_overdue(runtime, turn_id) for turn_id in overdue))


async def replace_lost_jobs(runtime: Runtime) -> None:
    for job in await turns.jobs_not_in_queue(runtime.database):
        await recover(runtime, job)
