"""Turns and conversations as their clients see them."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from app.domain.events import PendingApproval, PendingCall
from app.domain.files import Artifact
from app.domain.json_types import Json
from app.domain.plans import ShownPlan
from app.domain.records import Author, Feedback, TurnError, TurnStatus, TurnUsage
from app.domain.scheduled_runs import Verdict
from app.turns.engine.state import TurnState
from app.turns.engine.transitions import pending_approvals, pending_client_calls
from app.turns.verdicts import verdict_of


class TurnView(BaseModel):
    id: UUID
    conversation_id: UUID
    status: TurnStatus
    ask: str
    attachments: list[Artifact]
    model: str
    analysis: str | None
    finish_reason: str | None = Field(description="Why the answer ended. `length` marks one that is cut off.")
    sections: dict[str, str | None] | None
    runbooks: list[str]
    pending_approvals: list[PendingApproval]
    pending_client_calls: list[PendingCall]
    error: TurnError | None
    usage: TurnUsage
    requested_by: str
    metadata: Json
    schedule_id: UUID | None
    due_at: datetime | None = Field(description="The due time for which its schedule started it.")
    verdict: Verdict | None = Field(description="Of a check's run, once that has ended.")
    feedback: Feedback | None = Field(description="Its latest rating.")
    last_event_id: int
    created_at: datetime
    finished_at: datetime | None


class EditPreview(BaseModel):
    description: str
    plan: ShownPlan | None


class LatestTurn(BaseModel):
    id: UUID
    status: TurnStatus


class ConversationSummary(BaseModel):
    id: UUID
    title: str
    requested_by: str
    created_at: datetime
    updated_at: datetime
    latest_turn: LatestTurn


class Conversation(ConversationSummary):
    messages: list[Json] = Field(description="In OpenAI's chat shape, whole even after compaction.")
    authors: list[Author | None] = Field(description="One for each message. Null if it is older than this field.")
    turns: list[TurnView]


def view(state: TurnState) -> TurnView:
    turn = state.turn
    return TurnView.model_validate(
        {
            **vars(turn),
            "attachments": [file.shown() for file in turn.options.attached],
            "model": turn.options.model,
            "finish_reason": turn.progress.finish_reason if turn.status == "completed" else None,
            "due_at": turn.options.scheduled and turn.options.scheduled.due_at,
            "verdict": verdict_of(turn),
            "runbooks": turn.progress.runbooks,
            "usage": turn.progress.usage,
            "pending_approvals": pending_approvals(state.batch),
            "pending_client_calls": pending_client_calls(state.batch),
        }
    )
