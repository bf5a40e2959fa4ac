"""Asks a check's run for a verdict, and reads it from however the run ended."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from app.config.root import Config
from app.domain.json_types import Json
from app.domain.records import Turn
from app.domain.scheduled_runs import Verdict
from app.redaction.hygiene import shorten
from app.store.commit.parts import NewVerdict
from app.turns.engine.state import TurnState

_REASON_CHARS = 2_000

INSTRUCTIONS = (
    "This is a scheduled check, and nobody is there to answer questions. Look at the present state with your tools, "
    'then answer with a JSON object. Its "reason" gives, in a sentence or two, the evidence that decides. Its "status" '
    'is "pass" only if that evidence shows that all is well, and "fail" if something is wrong or you could not check.'
)
FORMAT: Json = {
    "type": "json_schema",
    "json_schema": {
        "name": "verdict",
        "schema": {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "status": {"type": "string", "enum": ["pass", "fail"]}},
            "required": ["reason", "status"],
            "additionalProperties": False,
        },
    },
}


class _Answer(BaseModel):
    reason: str = Field(pattern=r"\S")
    status: Literal["pass", "fail"]


def verdict_of(turn: Turn) -> Verdict | None:
    """None unless the turn is a check's run that has ended."""
    if not (turn.options.scheduled and turn.options.scheduled.is_check and turn.finished_at):
        return None
    if turn.status == "completed":
        with suppress(ValidationError):
            answer = _Answer.model_validate_json(turn.analysis or "")
            reason = shorten(answer.reason.strip(), _REASON_CHARS)
            return Verdict(status=answer.status, reason=reason, conclusive=True, turn_id=turn.id, at=turn.finished_at)
    if turn.error:
        reason = shorten(f"The run failed ({turn.error.code}): {turn.error.message}", _REASON_CHARS)
    elif turn.status == "cancelled":
        reason = "The run was cancelled, or expired, before it gave a verdict."
    else:
        reason = "The run gave no verdict with a reason."
    return Verdict(status="fail", reason=reason, conclusive=False, turn_id=turn.id, at=turn.finished_at)


def record_verdict(_: Config, state: TurnState) -> Iterator[NewVerdict]:
    """The subscriber: a check's verdict reaches its schedule in the commit that ends the run."""
    if state.events and state.turn.schedule_id and (verdict := verdict_of(state.turn)):
        yield NewVerdict(state.turn.schedule_id, verdict)
