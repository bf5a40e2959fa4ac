"""The ways in which a `TurnState` reaches the database."""

import asyncio
from collections.abc import Callable
from uuid import UUID

import orjson

from app.domain.events import RESTING
from app.notifications import webhooks
from app.store import turns
from app.store.commit import commit_statement
from app.store.commit.commit_statement import Change
from app.store.database import DatabaseUnavailable, patiently
from app.store.jobs.queue import WEBHOOK_JOB
from app.turns.engine.observing import observation
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.views import view


class Fenced(Exception):
    """The turn has changed hands. Nothing more may be done for it."""


def _seal(runtime: Runtime, state: TurnState) -> tuple[Change, Callable[[], None]]:
    """The pending change with its webhooks, and what to call once it has applied."""
    if runtime.config.webhooks and state.events and (event := state.events[-1]).name in RESTING:
        turn = view(state).model_dump(mode="json") | {"tenant": state.turn.tenant}
        for payload in webhooks.deliveries(
            runtime.config.webhooks, event.name, event.id, orjson.loads(event.data), turn
        ):
            state.add_job(WEBHOOK_JOB, payload.decode())
    observe = observation(state)
    return state.take_change(), observe


async def commit(runtime: Runtime, state: TurnState) -> bool:
    """False if the turn changed after it was loaded: load it and try again."""
    change, observe = _seal(runtime, state)
    if applied := await runtime.writer.write(change):
        observe()
    return applied


async def revise(runtime: Runtime, turn_id: UUID, transition: Callable[[TurnState], None]) -> TurnState | None:
    """Changes a turn that a worker may be changing too. `transition` may be called twice, and may do nothing."""
    if state := await runtime.load(turn_id):
        transition(state)
    if state is None or not state.changed or await commit(runtime, state):
        return state
    # A streaming worker could win every race, so the second try holds the row.
    async with runtime.database.transaction() as connection:
        if not (rows := await turns.load_locked(connection, turn_id)):
            return None
        transition(state := TurnState.from_rows(rows))
        if not state.changed:
            return state
        change, observe = _seal(runtime, state)
        await commit_statement.apply(connection, [change], runtime.hub.origin)
    runtime.hub.publish(change.notice, change.events)
    observe()
    return state


class TurnLease:
    """A worker's hold on a turn. Its commits wait out an outage, and stop for good at the first that fails."""

    def __init__(self, runtime: Runtime, state: TurnState, on_broken: Callable[[], object]) -> None:
        self.broken: Exception | None = None
        self._runtime = runtime
        self._state = state
        self._on_broken = on_broken
        self._in_order = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._saving: set[asyncio.Task[None]] = set()

    async def save(self) -> None:
        """Returns only when all so far is known to be committed."""
        # Shielded, because a commit that is abandoned half-way would leave the state's stamp in doubt.
        await asyncio.shield(self._begin_saving())
        if self.broken:
            raise self.broken

    def save_within(self, seconds: float) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._begin_saving)

    def break_off(self, cause: Exception) -> None:
        if not self.broken:
            self.broken = cause
            self._on_broken()

    def release(self) -> None:
        if self._timer:
            self._timer.cancel()
        for task in self._saving:
            task.cancel()

    def _begin_saving(self) -> asyncio.Task[None]:
        task = asyncio.create_task(self._save())
        self._saving.add(task)
        task.add_done_callback(self._saving.discard)
        return task

    async def _save(self) -> None:
        async with self._in_order:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self.broken or not self._state.changed:
                return
            try:
                change, observe = _seal(self._runtime, self._state)
                await self._write(change)
                observe()
            except Exception as error:
                self.break_off(error)

    async def _write(self, change: Change) -> None:
        try:
            applied = await self._runtime.writer.write(change)
        except DatabaseUnavailable:
            applied = await patiently(lambda: self._write_unless_written(change))
        if not applied:
            raise Fenced

    async def _write_unless_written(self, change: Change) -> bool:
        """The fence lets at most one copy through, and the stamp tells whether an earlier one was it."""
        if await self._runtime.writer.write(change):
            return True
        if await turns.stamp_of(self._runtime.database, change.notice.turn_id) != change.stamp:
            return False
        self._runtime.hub.publish(change.notice, change.events)
        return True
