"""A health check of HolmesGPT's operator: a question that passes or fails."""

import time

import orjson

from app.api.adapters.holmes.requests import CheckRequest
from app.api.replies import Replier
from app.domain.json_types import Json
from app.domain.records import Turn, TurnOptions
from app.turns.starting import NewTurn

_INSTRUCTIONS = (
    "The question is a health check. Look with your tools, and change nothing. The check passes only if the evidence "
    "shows that all is well. It fails if you find the problem that it asks about, and also if you cannot tell."
)
_VERDICT = {
    "type": "object",
    "properties": {"rationale": {"type": "string"}, "passed": {"type": "boolean"}},
    "required": ["rationale", "passed"],
    "additionalProperties": False,
}
_NOT_SENT = "Inquest sends nothing to a request's destinations. Configure `webhooks` instead."


async def run_check(replier: Replier, check: CheckRequest) -> Json:
    began = time.monotonic()
    options = TurnOptions(
        model=check.model or "",
        instructions=_INSTRUCTIONS,
        response_format={"type": "json_schema", "json_schema": {"name": "health_check", "schema": _VERDICT}},
        approval_mode="unattended",
        traceparent=replier.traceparent,
    )
    replier.take_stream_slot()
    new = NewTurn(check.query, options, metadata={"check": check.name} if check.name else {})
    turn = (await replier.until_at_rest(await replier.turns.start(replier.caller, new))).turn
    outcome = _outcome(turn)
    owed = check.destinations if outcome["status"] == "fail" and check.mode == "alert" else None
    skipped = [{"type": place.type, "channel": None, "status": "skipped", "error": _NOT_SENT} for place in owed or ()]
    return outcome | {
        "duration": time.monotonic() - began,
        "model_used": turn.options.model,
        "notifications": skipped or None,
        "turn_id": turn.id,
    }


def _outcome(turn: Turn) -> Json:
    if turn.status != "completed":
        cause = turn.error.message if turn.error else f"The turn is {turn.status}; see /v1/turns/{turn.id}"
    elif (verdict := _verdict(turn.analysis or "")) is None:
        cause = "The model gave no verdict"
    else:
        status, word = ("pass", "passed") if verdict["passed"] is True else ("fail", "failed")
        rationale = verdict["rationale"]
        return {"status": status, "message": f"Check {word}. {rationale}", "rationale": rationale, "error": None}
    return {"status": "error", "message": f"Check errored: {cause}", "rationale": None, "error": cause}


def _verdict(analysis: str) -> Json | None:
    """A turn that a budget or a tool ended has plain text for its answer."""
    try:
        verdict = orjson.loads(analysis)
    except orjson.JSONDecodeError:
        return None
    return verdict if isinstance(verdict, dict) and verdict.keys() >= {"passed", "rationale"} else None
