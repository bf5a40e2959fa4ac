"""Records whether a turn's answer helped."""

from uuid import UUID

from app.domain.callers import Caller
from app.domain.errors import TurnUnfinished
from app.domain.records import Feedback
from app.store import turns
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.engine.transitions import now
from app.turns.reading import visible_turn


async def rate(runtime: Runtime, caller: Caller, turn_id: UUID, *, helpful: bool, note: str) -> TurnState:
    """Whoever may read a turn may rate it. The latest rating stands."""
    state = await visible_turn(runtime, caller, turn_id)
    if state.turn.finished_at is None:
        raise TurnUnfinished(f"A turn is rated once it has ended, and this one is {state.turn.status}")
    state.turn.feedback = Feedback(helpful=helpful, note=runtime.snapshot.redactor.hide(note), by=caller.name, at=now())
    await turns.set_feedback(runtime.database, turn_id, state.turn.feedback)
    return state
