"""Why one call to a provider failed, and whether another is worth making."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Literal

import orjson

from app.domain.json_types import Json
from app.llm.provider_rules import LASTING, Dispensable, named_in

MOST_ERROR_CHARS = 64_000

_TOO_LONG = re.compile(
    r"context[ _]?(length|window|size|limit)|(prompt|input|request) (is )?too (long|large)|request_too_large"
    r"|exceeds the max(imum)? (number of tokens|model len)|maximum model length|maximum prompt length"
    r"|too many (input )?tokens|input tokens exceed|reduce the length",
    re.IGNORECASE,
)
# OpenAI and Groq answer so to one request that is over a whole minute's tokens. No wait helps.
_OVER_RATE_LIMIT = re.compile(r"request too large", re.IGNORECASE)
_OUT_OF_QUOTA = re.compile(r"insufficient_quota|PerDay|spend_limit_reached")
_DELAY = re.compile(
    r"""(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]{1,12} ?[a-z]{1,12} ?){1,3})""", re.I
)
_DELAY_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smh])")
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3_600}
# Some refusals quote the whole request.
_SEARCHED_CHARS = 4_000
_TRANSIENT = (408, 409, 429)
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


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
            return "context_overflow" if _OVER_RATE_LIMIT.search(str(self)) else "rate_limited"
        too_long = self.status == 413 or (self.status is not None and _TOO_LONG.search(str(self)))
        return "context_overflow" if too_long else "provider_error"

    @property
    def blamed(self) -> set[Dispensable]:
        """What the provider's words say that it refuses."""
        reason = str(self)[:_SEARCHED_CHARS]
        if self.code == "context_overflow":
            # The output limit counts against the rate limit too, and may alone be over it.
            return {"large_output_limit"} if _OVER_RATE_LIMIT.search(reason) else set()
        if self.status == 500:
            # So a self-hosted server answers when its chat template refuses a history.
            return named_in(reason) & LASTING
        return named_in(reason) if self.status in (400, 422) else set()


def fault_of_status(status: int, reason: str, headers: Mapping[str, str]) -> Fault:
    reason = reason[:MOST_ERROR_CHARS]
    fault = Fault(f"HTTP {status}: {reason}", status=status, retry_after=_retry_after(headers) or _delay_in(reason))
    # Some servers answer 500 to a request that they will never take, and 429 to an account without credit.
    hopeless = fault.code == "context_overflow" or fault.blamed or _OUT_OF_QUOTA.search(reason)
    fault.transient = (status in _TRANSIENT or status >= 500) and not hopeless
    return fault


def fault_in_stream(chunk: Json) -> Fault:
    """An error that comes after the status line has said 200."""
    error = chunk["error"] if isinstance(chunk["error"], dict) else {}
    status = _STATUS_OF_KIND.get(str(error.get("code"))) or _STATUS_OF_KIND.get(str(error.get("type")), 500)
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
        return with_notes(str(message), problem)
    return str(problem)


def with_notes(message: str, error: object) -> str:
    message = message[:MOST_ERROR_CHARS]
    notes = "; ".join(note for note in _notes(error) if note not in message) if isinstance(error, dict) else ""
    return f"{message} ({notes})" if notes else message


def _notes(error: Json) -> Iterator[str]:
    """What an error says beside its message, which may be no more than "Provider returned error"."""
    if isinstance(error.get("code"), str):
        yield error["code"]
    # OpenRouter's upstream answer, Azure's inner error, and Google's quota and delay.
    metadata = error.get("metadata")
    for cause in (isinstance(metadata, dict) and metadata.get("raw"), error.get("innererror"), error.get("details")):
        if cause:
            yield " ".join(str(cause)[:MOST_ERROR_CHARS].split())


def _delay_in(reason: str) -> float:
    """The longest wait that the body asks for, as in `retryDelay: "4s"` or "try again in 1m2.5s"."""
    delays = (_DELAY_PART.findall(delay.lower()) for delay in _DELAY.findall(reason))
    return max((sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts) for parts in delays), default=0)


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
