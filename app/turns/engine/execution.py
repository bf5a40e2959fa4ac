"""Runs one call and says what became of it. It touches no state, so a fenced worker may let it finish."""

import asyncio
import logging
from dataclasses import dataclass
from typing import assert_never

from app.domain.records import AttemptErrorCode, AttemptStatus
from app.redaction.redactor import Redactor
from app.tools.tool import Call, Outcome, Toolset
from app.turns.engine import results

log = logging.getLogger(__name__)

_MOST_CAUSES = 5
_CAUSE_CHARS = 400


@dataclass(frozen=True)
class Execution:
    """What the journal is to say of one run of a tool."""

    status: AttemptStatus
    result: str
    code: AttemptErrorCode | None
    outcome: Outcome
    diagnostic: str | None = None


async def execute(toolset: Toolset, call: Call, redactor: Redactor, *, is_repeat: bool) -> Execution:
    diagnostic = None
    deadline = asyncio.timeout(call.tool.timeout_seconds)
    try:
        async with deadline:
            outcome = await toolset.call(call)
    except Exception as error:
        if deadline.expired():
            outcome = Outcome("uncertain", f"The tool gave no result within {call.tool.timeout_seconds:g} seconds.")
        else:
            log.error("%s raised %s; the journal has the causes", call.tool.name, type(error).__name__)
            outcome, diagnostic = Outcome("uncertain", results.UNEXPECTED), _causes(error, redactor)
    text = await redactor.long_result(outcome.text)
    if call.effect == "write" and outcome.kind != "success" and (outcome.kind == "uncertain" or is_repeat):
        # A repeat that fails says nothing of the run that the crash hid.
        cause = f"It was repeated after a crash, and the repeat failed: {text}" if is_repeat else text
        return Execution("outcome_unknown", results.unknown_outcome(cause), "outcome_unknown", outcome, diagnostic)
    match outcome.kind:
        case "success":
            return Execution("succeeded", text, None, outcome)
        case "refused":
            return Execution("rejected", text, "tool_not_allowed", outcome)
        case "stale":
            return Execution("rejected", results.precondition_failed(text), "stale_plan", outcome)
        case "failure" | "uncertain":
            code: AttemptErrorCode = "tool_timeout" if deadline.expired() else "tool_failed"
            return Execution("failed", text, code, outcome, diagnostic)
        case _:
            assert_never(outcome.kind)


def _causes(error: BaseException, redactor: Redactor) -> str:
    lines: list[str] = []
    chain = [error]
    while chain and len(lines) < _MOST_CAUSES:
        cause = chain.pop(0)
        lines.append(redactor.result(f"{type(cause).__name__}: {cause}")[:_CAUSE_CHARS])
        chain += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
        chain += filter(None, [cause.__cause__ or cause.__context__])
    return "\ncaused by ".join(lines)
