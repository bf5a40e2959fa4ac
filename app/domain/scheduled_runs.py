"""What a turn keeps of its schedule, and what a check comes to."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field


class Verdict(BaseModel):
    """What a check came to."""

    status: Literal["pass", "fail"]
    reason: str
    conclusive: bool = Field(description="False if it fails only because no run gave a verdict.")
    turn_id: UUID | None
    at: datetime


class ScheduledRun(BaseModel):
    """What a turn keeps of the schedule that started it."""

    name: str
    due_at: datetime
    is_check: bool
    previous_verdict: Verdict | None
    # The config names no owner for it, so there is no key that could be withdrawn.
    by_operator: bool
