"""What each provider's reason for ending a reply means: finished, cut by the output limit, filtered or interrupted."""

import re

from app.llm.faults import Fault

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
