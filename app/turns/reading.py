"""Loads turns for a caller who may see them."""

import asyncio
from uuid import UUID

from app.domain.callers import Caller
from app.domain.errors import NotFound
from app.domain.queries import TurnFilter, Window
from app.store import turn_list
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState


async def visible_turn(runtime: Runtime, caller: Caller, turn_id: UUID) -> TurnState:
    """A turn that the caller may not read is one that does not exist."""
    state = await runtime.load(turn_id, "pending")
    if state is None or not caller.scope.covers(state.turn.tenant, state.turn.requested_by):
        raise NotFound("No such turn")
    return state


async def visible_turns(
    runtime: Runtime, caller: Caller, wanted: TurnFilter, window: Window
) -> tuple[list[TurnState], int | None]:
    """A paused turn is read again, with its calls. One that no longer matches by then is left out."""
    found, cursor = await turn_list.search(runtime.database, caller.scope, wanted, window)
    paused = [turn.id for turn in found if turn.status == "paused"]
    again = dict(zip(paused, await asyncio.gather(*(runtime.load(each, "pending") for each in paused)), strict=True))
    states = (again.get(turn.id, TurnState(turn)) for turn in found)
    return [state for state in states if state and wanted.status in (None, state.turn.status)], cursor
