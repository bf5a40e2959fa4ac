"""What each provider's reason for ending a reply means: finished, cut by the output limit, filtered or interrupted."""

import re

from app.domain.json_types import Json
from app.llm.faults import Fault

_MOST_REASON_CHARS = 100
_FINISHED = {"stop", "end_turn", "stop_sequence", "completed", "tool_calls", "tool_use"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "continuation"}
_FILTERED = re.compile(
    r"filter|refusal|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive|toxic|escalation|armor|^language$"
    r"|^pup_"
)
_INTERRUPTED = re.compile(
    r"error|fail|abort|cancel|interrupt|incomplete|insufficient|overload|timeout|deadline|malformed|unexpected|missing"
    r"|too_many|repetition|pause|steered|max_messages|unspecified|^other$|^unload$"
)


def truest_reason(reason: str, choice: Json, earlier: str | None) -> str:
    """Gateways say `stop` for a reason that they have no word for, and may give the provider's own beside it."""
    native = choice.get("native_finish_reason") or (choice.get("provider_specific_fields") or {}).get(
        "native_finish_reason"
    )
    words = [word[:_MOST_REASON_CHARS] for word in (reason, native, earlier) if word]
    return next((word for word in words if _is_unfinished(word.lower())), words[0])


def _is_unfinished(word: str) -> bool:
    return bool(word in _CUT or _FILTERED.search(word) or _INTERRUPTED.search(word))


def read_ending(reason: str | None, *, has_calls: bool) -> str | None:
    """`stop`, `tool_calls` or `length`, or else the provider's own word. Raises `Fault` if the reply is of no use."""
    word = (reason or "").lower()
    if word in _CUT:
        return "length"
    if _FILTERED.search(word):
        raise Fault(f"the provider's content filter stopped the reply ({reason})")
    if _INTERRUPTED.search(word):
        raise Fault(f"the provider interrupted the reply ({reason})", transient=True)
    if word in _FINISHED:
        return "tool_calls" if has_calls else "stop"
    return reason
