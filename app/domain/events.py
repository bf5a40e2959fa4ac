"""What a turn's stream carries. The OpenAPI schema is built from these."""

from datetime import datetime
from typing import Literal, NotRequired
from uuid import UUID

from typing_extensions import TypedDict

from app.domain.json_types import Json
from app.domain.records import AttemptErrorCode, TurnErrorCode, TurnUsage

ENDING = frozenset({"ai_answer_end", "turn_cancelled", "error"})
# The events after which a turn waits or is over.
RESTING = ENDING | {"approval_required"}


class TurnStarted(TypedDict):
    turn_id: UUID
    conversation_id: UUID


class MessageDelta(TypedDict):
    """Text as it arrives: one of the two keys."""

    content: NotRequired[str]
    reasoning: NotRequired[str]


class StepRestarted(TypedDict):
    """The deltas of the current step are void."""


class WholeMessage(TypedDict):
    content: str | None
    reasoning: str | None


class CallStarted(TypedDict):
    id: str
    tool_name: str
    params: Json
    description: str


class CallResult(TypedDict):
    status: Literal["success", "no_data", "error"]
    data: str | None
    error: str | None
    error_code: AttemptErrorCode | None
    params: Json


class CallFinished(TypedDict):
    tool_call_id: str
    attempt_id: UUID
    name: str
    description: str
    role: Literal["tool"]
    duration_ms: int | None
    result: CallResult


class CallDecided(TypedDict):
    tool_call_id: str
    approved: bool
    decided_by: str
    feedback: NotRequired[str]


class StepUsage(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cached_tokens: int
    cost: float | None


class TokenMetadata(TypedDict):
    usage: StepUsage
    turn_usage: TurnUsage
    max_tokens: int
    max_output_tokens: int


class TokenCount(TypedDict):
    metadata: TokenMetadata


class CompactionMetadata(TypedDict):
    initial_tokens: int
    compacted_tokens: int


class HistoryCompacted(TypedDict):
    metadata: CompactionMetadata


class PendingCall(TypedDict):
    tool_call_id: str
    tool_name: str
    params: Json


class PendingApproval(PendingCall):
    description: str
    reason: str | None
    expires_at: datetime | None


class ApprovalRequired(TurnStarted):
    requires_approval: Literal[True]
    pending_approvals: list[PendingApproval]
    pending_client_calls: list[PendingCall]


class AnswerMetadata(TypedDict):
    usage: TurnUsage
    model: str
    steps: int
    finish_reason: str | None
    runbooks: list[str]


class AnswerEnd(TurnStarted):
    analysis: str
    sections: dict[str, str | None] | None
    metadata: AnswerMetadata


class TurnCancelled(TypedDict):
    turn_id: UUID
    reason: str


class TurnFailed(TypedDict):
    turn_id: UUID
    code: TurnErrorCode
    msg: str


SHAPES: dict[str, type] = {
    "turn_started": TurnStarted,
    "ai_message_delta": MessageDelta,
    "step_restarted": StepRestarted,
    "ai_message": WholeMessage,
    "start_tool_calling": CallStarted,
    "tool_calling_result": CallFinished,
    "tool_decided": CallDecided,
    "token_count": TokenCount,
    "conversation_history_compacted": HistoryCompacted,
    "approval_required": ApprovalRequired,
    "ai_answer_end": AnswerEnd,
    "turn_cancelled": TurnCancelled,
    "error": TurnFailed,
}
