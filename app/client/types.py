"""The API's objects. Keys that a newer server adds are kept, as extra attributes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypedDict

from pydantic import BaseModel, ConfigDict

from app.client.json_types import Json


class Resource(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class ClientCall(Resource):
    tool_call_id: str
    tool_name: str
    params: Json


class PendingApproval(ClientCall):
    description: str
    reason: str | None
    expires_at: datetime


class Approval(PendingApproval):
    turn_id: str
    conversation_id: str
    requested_by: str


class TurnError(Resource):
    code: str
    message: str


class Usage(Resource):
    prompt_tokens: int
    completion_tokens: int
    # None is an unknown price, which is not the same as free.
    cost: float | None


class Turn(Resource):
    id: str
    conversation_id: str
    status: Literal["queued", "running", "paused", "completed", "failed", "cancelled"]
    ask: str
    analysis: str | None
    sections: dict[str, str | None] | None
    pending_approvals: list[PendingApproval]
    pending_client_calls: list[ClientCall]
    error: TurnError | None
    usage: Usage
    requested_by: str
    metadata: Json | None
    last_event_id: int
    created_at: datetime
    finished_at: datetime | None

    @property
    def working(self) -> bool:
        return self.status in ("queued", "running")


class Conversation(Resource):
    """`messages` and `turns` are filled when one conversation is fetched, not in a list."""

    id: str
    title: str
    requested_by: str
    created_at: datetime
    updated_at: datetime
    messages: list[Json] = []
    turns: list[Turn] = []


class Attempt(Resource):
    id: str
    turn_id: str
    conversation_id: str
    tool_call_id: str
    tool_name: str
    effect: str | None
    # Any, since the journal also keeps arguments that were refused for not being an object.
    arguments: Any
    proposed_arguments: Any
    status: str
    error_code: str | None
    result: str | None
    executions: int
    requested_by: str
    decided_by: str | None
    feedback: str | None
    duration_ms: float | None
    settlement: Json | None


@dataclass(frozen=True)
class Decision:
    tool_call_id: str
    approved: bool
    feedback: str | None = None
    arguments: Json | None = None
    remember: bool = False


@dataclass(frozen=True)
class Event:
    id: int
    name: str
    data: Json

    @property
    def ends_turn(self) -> bool:
        return self.name in ("ai_answer_end", "turn_cancelled", "error")


class TurnOptions(TypedDict, total=False):
    conversation_id: str
    model: str
    instructions: str
    response_format: Json
    max_steps: int
    tool_choice: str | Json
    parallel_tool_calls: bool
    allowed_tools: list[str]
    disallowed_tools: list[str]
    preapproved_tools: list[str]
    approval_mode: Literal["default", "always", "unattended"]
    client_tools: list[Json]
    dry_run: bool
    metadata: Json


class JournalFilters(TypedDict, total=False):
    turn_id: str
    conversation_id: str
    tool_call_id: str
    tool_name: str
    status: str
    person: str
    since: datetime
    until: datetime
    order: Literal["asc", "desc"]
