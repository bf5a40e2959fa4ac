"""An earlier investigation, as far as a later one is told of it."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from app.domain.records import AttemptStatus, Feedback, Settlement, TurnError, TurnStatus


class PastTurn(BaseModel):
    id: UUID
    conversation_id: UUID
    created_at: datetime
    status: TurnStatus
    ask: str
    analysis: str | None
    sections: dict[str, str | None] | None
    error: TurnError | None
    finish_reason: str | None


class PastWrite(BaseModel):
    description: str
    status: AttemptStatus
    # The approver's words, or else the start of the result.
    remark: str | None
    settlement: Settlement | None
    is_undo: bool
    was_undone: bool


class Incident(BaseModel):
    """One turn, with what the rest of its conversation adds."""

    turn: PastTurn
    # The conversation's last turn, if that is a later one.
    latest: PastTurn | None
    # The last of the conversation's writes, in order, and how many it has in all.
    writes: list[PastWrite]
    write_count: int
    # The turn's own, or else the conversation's latest.
    feedback: Feedback | None
