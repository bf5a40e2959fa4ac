"""Changes a turn that no worker has taken yet, together with a claim."""

from collections.abc import Callable
from uuid import UUID

from app.domain.callers import Caller
from app.domain.errors import Superseded
from app.domain.records import Author
from app.turns.engine import transitions
from app.turns.engine.commit import Claim, commit_claimed
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.reading import visible_turn


class Unstarted:
    """The facade's part for such turns. Each method raises `Superseded` if it changed nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def add_to_question(self, caller: Caller, turn_id: UUID, text: str, claim: Claim) -> None:
        message = {"role": "user", "content": self._runtime.snapshot.redactor.hide(text)}
        author = Author(kind="person", name=caller.name)
        await self._change(caller, turn_id, lambda state: state.add_message(message, author), claim)

    async def cancel(self, caller: Caller, turn_id: UUID, reason: str, claim: Claim) -> None:
        model_of = self._runtime.snapshot.model_of
        await self._change(
            caller, turn_id, lambda state: transitions.cancel(state, model_of(state.turn), reason), claim
        )

    async def _change(self, caller: Caller, turn_id: UUID, change: Callable[[TurnState], None], claim: Claim) -> None:
        state = await visible_turn(self._runtime, caller, turn_id)
        turn = state.turn
        caller.require_own(turn.requested_by, "Changing this turn")
        if turn.status != "queued" or turn.progress.steps or turn.open_step is not None:
            raise Superseded("The turn has already begun")
        change(state)
        await commit_claimed(self._runtime, state, claim)
