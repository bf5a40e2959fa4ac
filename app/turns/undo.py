"""Builds the turn that would undo an attempt, or says why there is none."""

from functools import partial

from app.domain.errors import NotUndoable
from app.domain.plans import Undo
from app.domain.records import Attempt, TurnOptions
from app.redaction.hygiene import shorten
from app.store import attempts
from app.store.database import Database
from app.turns.starting import NewTurn

_DESCRIPTION_CHARS = 1_000


def undo_turn(database: Database, attempt: Attempt) -> NewTurn:
    """Raises `NotUndoable` unless the attempt has an inverse, and is known to have taken effect."""
    if attempt.inverse is None or attempt.toolset is None:
        raise NotUndoable("This call has no inverse")
    if not _took_effect(attempt):
        advice = ". Settle it first" if attempt.status == "outcome_unknown" and not attempt.settlement else ""
        raise NotUndoable(f"Only a write that took effect can be undone, and this one is {attempt.status}{advice}")
    undo = Undo(attempt_id=attempt.id, toolset=attempt.toolset, call=attempt.inverse)
    ask = f"Undo this change: {shorten(attempt.description, _DESCRIPTION_CHARS)}"
    return NewTurn(
        ask,
        TurnOptions(undo=undo),
        attempt.conversation_id,
        precondition=partial(_require_not_undone, database, attempt),
    )


async def _require_not_undone(database: Database, attempt: Attempt) -> None:
    for earlier in await attempts.undoing(database, attempt):
        if _took_effect(earlier):
            raise NotUndoable("This change has already been undone", undone_by=earlier.id)
        if earlier.status == "outcome_unknown" and not earlier.settlement:
            raise NotUndoable("An earlier undo may have taken effect. Settle that first", undone_by=earlier.id)


def _took_effect(attempt: Attempt) -> bool:
    return attempt.status == "succeeded" or bool(attempt.settlement and attempt.settlement.happened)
