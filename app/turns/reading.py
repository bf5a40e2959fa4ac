"""Loads a turn for a caller who may see it."""

from uuid import UUID

from app.domain.callers import Caller
from app.domain.errors import NotFound
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState


async def visible_turn(runtime: Runtime, caller: Caller, turn_id: UUID) -> TurnState:
    """A turn that the caller may not read is one that does not exist."""
    state = await runtime.load(turn_id, "pending")
    if state is None or not caller.scope.covers(state.turn.tenant, state.turn.requested_by):
        raise NotFound("No such turn")
    return state
