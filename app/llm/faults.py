"""Why one call to a provider failed, and whether another is worth making."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

import orjson

from app.domain.json_types import Json

Dispensable = Literal[
    "response_format", "signed_reasoning", "tool_choice", "parallel_tool_calls", "stream_options", "reasoning_content"
]

_TOO_LONG = re.compile(
    r"context[ _]?(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)|request_too_large"
    r"|exceeds the max(imum)? (number of tokens|model len)|maximum model length|maximum prompt length"
    r"|too many (input )?tokens|input tokens exceed|reduce the length",
    re.IGNORECASE,
)
# Each optional part of a request, and the words with which providers refuse it.
_BLAME: dict[Dispensable, str] = {
    "response_format": r"response[ _]?(format|schema|mime)|json[ _](schema|mode|object)|output_(config\.)?format"
    r"|text\.format|structured output",
    "signed_reasoning": r"signature\W* in \W*thinking|encrypted[ _]content",
    "tool_choice": "tool_choice",
    "parallel_tool_calls": "parallel_tool_calls",
    "stream_options": "stream_options",
    "reasoning_content": r"\breasoning(_content)?\b.{0,40}(unsupported|not permitted)",
}
_TRANSIENT = (408, 409, 429)


class Fault(Exception):
    """One failed call to a provider. `transient` means that the same call may succeed later."""

    def __init__(
        self, reason: str, *, transient: bool = False, status: int | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(reason)
        self.transient = transient
        self.status = status
        self.retry_after = retry_after

    @property
    def code(self) -> Literal["provider_error", "rate_limited", "context_overflow"]:
        if self.status == 429:
            return "rate_limited"
        too_long = self.status == 413 or (self.status is not None and _TOO_LONG.search(str(self)))
        return "context_overflow" if too_long else "provider_error"

    @property
    def blamed(self) -> set[Dispensable]:
        if self.status not in (400, 422) or self.code == "context_overflow":
            return set()
        return {part for part, words in _BLAME.items() if re.search(words, str(self), re.IGNORECASE)}


def fault_of_status(status: int, reason: str, headers: Mapping[str, str]) -> Fault:
    fault = Fault(f"HTTP {status}: {reason}", status=status, retry_after=_retry_after(headers))
    # Some servers answer 500 to a prompt that is too long, and OpenAI 429 to an account without credit.
    hopeless = fault.code == "context_overflow" or "insufficient_quota" in reason
    fault.transient = (status in _TRANSIENT or status >= 500) and not hopeless
    return fault


def fault_in_stream(chunk: Json) -> Fault:
    """An error that comes after the status line has said 200."""
    error = chunk["error"] if isinstance(chunk["error"], dict) else {}
    status = {"invalid_request_error": 400, "rate_limit_error": 429}.get(str(error.get("type")), 500)
    if str(error.get("code")) in map(str, range(400, 600)):
        status = int(error["code"])
    return fault_of_status(status, _reason(chunk), {})


def reason_in(body: bytes) -> str:
    try:
        return _reason(orjson.loads(body))
    except orjson.JSONDecodeError:
        return " ".join(body.decode("utf-8", "replace").split()) or "no reason given"


def _reason(problem: object) -> str:
    if isinstance(problem, list) and problem:
        problem = problem[0]
    if isinstance(problem, dict):
        problem = problem.get("error") or problem
    if isinstance(problem, dict) and (message := problem.get("message") or problem.get("detail")):
        return f"{message} ({problem['code']})" if isinstance(problem.get("code"), str) else str(message)
    return str(problem)


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
