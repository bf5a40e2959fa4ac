"""Asks a toolset what a write would change, and tells whether two answers are the same."""

import asyncio
import hashlib
import json
import logging
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from app.domain.json_types import Json
from app.domain.plans import Covers, InverseCall, ShownPlan
from app.redaction.hygiene import make_visible, shorten
from app.redaction.redactor import Redactor
from app.tools.arguments import holds_unstorable_text, shape_fault
from app.tools.tool import Call, Destination, InvalidArguments, Inverse, Plan, PlanFailed, Planned, Toolset

log = logging.getLogger(__name__)

_TARGET_CHARS = 1_000
_SUMMARY_CHARS = 4_000
_DETAIL_CHARS = 20_000
_QUOTED_CHARS = 4_000
# Keys of `Covers`, with spaces so that they read well and no pin is named alike.
_TARGET, _DETAIL = "the target", "the change itself"


async def plan_write(toolset: Toolset, call: Call, redactor: Redactor) -> Planned:
    """Raises `PlanFailed`, whatever went wrong."""
    deadline = asyncio.timeout(call.tool.timeout_seconds)
    try:
        async with deadline:
            answer = await toolset.plan(call)
        if answer is None:
            return Planned()
        if isinstance(answer, Planned):
            return await asyncio.to_thread(_redacted_again, answer, redactor)
        if isinstance(answer, Destination):
            return Planned(_digests(answer.pins))
        if len(answer.detail) > _DETAIL_CHARS:
            return await asyncio.to_thread(_planned, answer, redactor)
        return _planned(answer, redactor)
    except PlanFailed:
        raise
    except InvalidArguments as error:
        raise PlanFailed(str(error)) from None
    except Exception:
        if deadline.expired():
            raise PlanFailed(f"There was no answer within {call.tool.timeout_seconds:g} seconds.") from None
        log.exception("Planning a call to %s failed", call.tool.name)
        raise PlanFailed("Planning failed unexpectedly.") from None


def moved(before: Covers, now: Covers) -> list[str]:
    """The names of what differs."""
    return [name for name in {**before, **now} if before.get(name) != now.get(name)]


def as_text(plan: ShownPlan, detail_chars: int = _QUOTED_CHARS) -> str:
    return "\n".join(filter(None, [f"Target: {plan.target}", plan.summary, shorten(plan.detail, detail_chars)]))


def _planned(plan: Plan, redactor: Redactor) -> Planned:
    showable = partial(_showable, redactor)
    inverse = _storable(plan.inverse, redactor) if plan.inverse else None
    target, detail = showable(plan.target, _TARGET_CHARS), showable(plan.detail, _DETAIL_CHARS)
    # Each cut apart, so that a long summary cannot push out a warning.
    lines = [plan.summary, *(f"Warning: {warning}" for warning in plan.warnings)]
    shown = ShownPlan(
        # The id is made from the redacted text. A digest of the whole would let a reader test guesses at a hidden
        # value.
        id=_digest([target, detail])[:16],
        target=target,
        summary="\n".join(showable(line, _SUMMARY_CHARS) for line in lines),
        detail=detail,
        undoable=inverse is not None,
        made_at=datetime.now(UTC),
    )
    # What is compared is the whole text, so that a change in a part that is hidden or cut is noticed too.
    return Planned(_digests({**plan.pins, _TARGET: plan.target, _DETAIL: plan.detail}), plan, shown, inverse)


def _redacted_again(planned: Planned, redactor: Redactor) -> Planned:
    """For a plan that was made elsewhere, where this service's secrets are not known."""
    inverse = planned.inverse if planned.inverse and _can_be_stored(planned.inverse.arguments, redactor) else None
    if planned.shown is None:
        return replace(planned, inverse=inverse)
    most = {"id": _TARGET_CHARS, "target": _TARGET_CHARS, "summary": _DETAIL_CHARS, "detail": _DETAIL_CHARS}
    texts = {name: _showable(redactor, getattr(planned.shown, name), chars) for name, chars in most.items()}
    return replace(planned, shown=planned.shown.model_copy(update=texts | {"undoable": bool(inverse)}), inverse=inverse)


def _showable(redactor: Redactor, text: str, chars: int) -> str:
    return shorten(make_visible(redactor.result(text)), chars)


def _can_be_stored(arguments: Json, redactor: Redactor) -> bool:
    return not (shape_fault(arguments) or holds_unstorable_text(arguments)) and redactor.hide_in(arguments) == arguments


def _storable(inverse: Inverse, redactor: Redactor) -> InverseCall | None:
    """The inverse as it is stored. None if it could not be stored and shown exactly as it would run."""
    if not _can_be_stored(inverse.arguments, redactor):
        return None
    return InverseCall(tool=inverse.tool, arguments=inverse.arguments, covers=_digests(inverse.same_pins))


def _digests(values: Json) -> Covers:
    return {name: _digest(value) for name, value in values.items()}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]
