"""A write's plan as it is stored and shown."""

from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from app.domain.json_types import Json

# What an approval covers: a digest of the plan's target, of its detail and of each thing that it pins, by name.
Covers = dict[str, str]


class ShownPlan(BaseModel):
    """What one write would change, redacted."""

    id: str = Field(description="Equal for plans that show the same. A decision can name it as `plan_id`.")
    target: str = Field(description="Where the write goes.")
    summary: str = Field(description="What it does and touches, with a line for each warning.")
    detail: str = Field(description="The change itself. A built-in write's is a diff.")
    undoable: bool
    made_at: datetime


class InverseCall(BaseModel):
    """The write that would undo an attempt."""

    tool: str
    arguments: Json
    # The inverse's own plan must have these same digests, or it would reach another target than the write did.
    covers: Covers


class Undo(BaseModel):
    """What a turn that undoes an attempt proposes, in place of asking the model."""

    attempt_id: UUID
    toolset: str
    call: InverseCall
