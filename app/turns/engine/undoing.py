"""The two steps of a turn that undoes a write. Neither calls the model."""

import orjson

from app.domain.plans import Undo
from app.domain.records import INQUEST
from app.llm.model import Model, ProposedCall
from app.turns.engine import transitions
from app.turns.engine.batch import Batch
from app.turns.engine.state import TurnState


def is_undoing(state: TurnState) -> bool:
    """Whether the turn ends with its undo. It goes on to the model if a question was sent with the decision."""
    return state.turn.options.undo is not None and state.turn.open_step == 0 and not state.turn.progress.follow_ups


async def propose(state: TurnState, batch: Batch, undo: Undo) -> None:
    call = ProposedCall(None, undo.call.tool, undo.call.arguments, orjson.dumps(undo.call.arguments).decode())
    (answer,) = await batch.router.check([call])
    batch.open(INQUEST, "", None, [(call, answer)], {})
    state.turn.progress.steps += 1


def report(state: TurnState, model: Model) -> None:
    (attempt,) = state.batch
    verdicts = {"succeeded": "The change was undone.", "outcome_unknown": "The undo may or may not have taken effect."}
    verdict = verdicts.get(attempt.status, "The change was not undone.")
    if attempt.status == "succeeded" and attempt.edited_by:
        verdict = f"The undo ran, with arguments that {attempt.edited_by} edited."
    answer = verdict if attempt.status == "succeeded" else f"{verdict} The call ended as `{attempt.error_code}`."
    transitions.close_batch(state, model)
    state.add_message({"role": "assistant", "content": answer}, INQUEST)
    transitions.complete(state, model, answer, None)
