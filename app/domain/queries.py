"""What a caller asks of a list: which items, and which page of them."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from app.domain.records import AttemptStatus, TurnStatus


@dataclass(frozen=True)
class Window:
    """One page of a list: its size, where it begins, and its direction."""

    limit: int = 100
    cursor: int | None = None
    descending: bool = False


class JournalFilter(BaseModel):
    id: UUID | None = None
    turn_id: UUID | None = None
    conversation_id: UUID | None = None
    tool_name: str | None = None
    status: AttemptStatus | None = None
    since: datetime | None = None
    until: datetime | None = None
    person: str | None = None
    settled: bool | None = None


class TurnFilter(BaseModel):
    schedule_id: UUID | None = None
    status: TurnStatus | None = None
    conversation_id: UUID | None = None
    requested_by: str | None = None
    since: datetime | None = None
    until: datetime | None = None
