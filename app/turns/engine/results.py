"""How a finished attempt reads to the model and to a client."""

import orjson

from app.domain.events import CallFinished, CallResult
from app.domain.records import Attempt
from app.redaction.hygiene import shorten
from app.tools.tool import NOTHING_FOUND

_PREVIEW_CHARS = 2_000

DENIED = "A person denied this call. Nothing ran. Do not repeat it or seek the same effect another way."
SKIPPED = "This is a dry run, so the call was skipped. Nothing ran and nothing changed."
REPEATED = "You have made this same call twice with no change in between. Nothing ran. Use the earlier result."
REDEFINED = (
    "The tool's definition changed after this call was proposed. Nothing ran. Propose it again if it still fits."
)
UNEXPECTED = "The tool failed unexpectedly."


def unknown_outcome(cause: str) -> str:
    return (
        "The outcome is unknown: this call may have taken effect, or may still do so. "
        f"Check the system's state before you try it again.\nCause: {cause}"
    )


def for_model(attempt: Attempt) -> str:
    """The notes come first, so that they survive a cut."""
    lines = []
    if attempt.arguments != attempt.proposed_arguments:
        lines.append(f"The approver replaced your arguments with: {orjson.dumps(attempt.arguments).decode()}")
    if attempt.feedback:
        lines.append(f"Feedback from the approver: {attempt.feedback}")
    text = attempt.result if attempt.result and not attempt.result.isspace() else "(no output)"
    lines.append(f"Error ({attempt.error_code}): {text}" if attempt.error_code else text)
    return "\n".join(lines)


def for_client(attempt: Attempt) -> CallFinished:
    preview = shorten(attempt.result or "", _PREVIEW_CHARS)
    has_data = attempt.status == "succeeded" and preview.strip() and not preview.startswith(NOTHING_FOUND)
    result = CallResult(
        status="error" if attempt.error_code else "success" if has_data else "no_data",
        data=preview if attempt.error_code in (None, "tool_failed") else None,
        error=preview if attempt.error_code else None,
        error_code=attempt.error_code,
        params=attempt.arguments or {},
    )
    return CallFinished(
        tool_call_id=attempt.tool_call_id,
        attempt_id=attempt.id,
        name=attempt.tool_name,
        description=attempt.description,
        role="tool",
        duration_ms=attempt.duration_ms,
        result=result,
    )
