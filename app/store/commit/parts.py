"""What a commit can add besides the turn's own row, its events and its attempts."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, assert_never
from uuid import UUID

from app.domain.jobs import JobKind
from app.domain.json_types import Json

# Each names one clause of the commit statement.
Clause = Literal[
    "started",
    "changed",
    "new_conversations",
    "new_events",
    "new_messages",
    "new_compactions",
    "new_remembered",
    "journal",
    "jobs",
]


@dataclass
class NewConversation:
    id: UUID
    tenant: str
    requested_by: str
    title: str
    created_at: datetime


@dataclass
class NewMessage:
    position: int
    body: Json
    tokens: int
    replay: str | None


@dataclass
class NewCompaction:
    message_count: int
    messages: list[Json]


@dataclass
class NewRememberedApproval:
    id: UUID
    tool_name: str
    arguments: Json | None
    digest: str
    decided_by: str
    created_at: datetime


@dataclass
class NewJob:
    kind: JobKind
    payload: str
    priority: int = 0
    # By the database's clock.
    not_before: datetime | None = None


Part = NewConversation | NewMessage | NewCompaction | NewRememberedApproval | NewJob


def clause_for(part: Part) -> Clause:
    match part:
        case NewMessage():
            return "new_messages"
        case NewJob():
            return "jobs"
        case NewConversation():
            return "new_conversations"
        case NewCompaction():
            return "new_compactions"
        case NewRememberedApproval():
            return "new_remembered"
        case _:
            assert_never(part)
