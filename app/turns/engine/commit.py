"""Commits a `TurnState`, for a request or a duty that holds no lease on the turn."""

from collections.abc import Callable
from uuid import UUID

from app.store import turns
from app.store.commit import commit_statement
from app.store.commit.commit_statement import Change
from app.turns.engine.observing import observation
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState


def seal(runtime: Runtime, state: TurnState) -> tuple[Change, Callable[[], None]]:
    """Adds the subscribers' jobs and freezes the pending change. Also gives what to call once it has applied."""
    for subscriber in runtime.subscribers:
        for job in subscriber(runtime.snapshot.config, state):
            state.add(job)
    observe = observation(state)
    return state.take_change(), observe


async def commit(runtime: Runtime, state: TurnState) -> bool:
    """False if the turn changed after it was loaded: load it and try again."""
    change, observe = seal(runtime, state)
    if applied := await runtime.writer.write(change):
        observe()
    return applied


async def revise(runtime: Runtime, turn_id: UUID, transition: Callable[[TurnState], None]) -> TurnState | None:
    """Changes a turn that a worker may be changing too. `transition` may be called twice, and may do nothing."""
    if state := await runtime.load(turn_id, "batch"):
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
        change, observe = seal(runtime, state)
        await commit_statement.apply(connection, [change], runtime.hub.origin)
    runtime.hub.publish(change.notice, change.events)
    observe()
    return state
