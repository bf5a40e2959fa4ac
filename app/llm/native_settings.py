"""Turns a model's `settings`, which have LiteLLM's names, into the fields of its provider's own API."""

import re
from collections.abc import Callable
from typing import Any

from app.domain.json_types import Json

# The request's payload carries these, or they mean nothing outside chat completions.
_ELSEWHERE = ("extra_body", "stream_options")
# Tokens of thinking for each effort, on models that take a budget and no effort. LiteLLM gives the same.
_BUDGETS = {"low": 1_024, "medium": 2_048, "high": 4_096}
_CLAUDE_EFFORTS = (*_BUDGETS, "xhigh", "max")
_GEMINI_GENERATION = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "frequency_penalty": "frequencyPenalty",
    "presence_penalty": "presencePenalty",
}
_SAME_IN_RESPONSES = (
    *("temperature", "top_p", "user", "metadata", "service_tier", "store", "include", "truncation"),
    *("prompt_cache_key", "prompt_cache_retention", "safety_identifier"),
)


class UntranslatableSettingError(Exception):
    """Its text is the setting's name."""


def translate(transport: str, settings: Json, model: str, known: Json) -> Json:
    fields: Json = {}
    for key, value in settings.items():
        if value is None or key in _ELSEWHERE:
            continue
        more = _TRANSLATORS[transport](key, value, model, known)
        # Which of two settings wins a field is left to LiteLLM.
        if more is None or more.keys() & fields.keys() - {"generationConfig"}:
            raise UntranslatableSettingError(key)
        if "generationConfig" in more:
            more = {"generationConfig": fields.get("generationConfig", {}) | more["generationConfig"]}
        fields |= more
    return fields


def _anthropic(key: str, value: Any, model: str, known: Json) -> Json | None:
    is_adaptive = bool(known.get("supports_adaptive_thinking"))
    match key, value:
        case "temperature" | "top_p" | "top_k" | "output_config", _:
            return {key: value}
        case "stop", _:
            return {"stop_sequences": _listed(value)}
        case "user", _:
            return {"metadata": {"user_id": value}}
        case "parallel_tool_calls", _:
            return {}
        # LiteLLM rewrites a kind of thinking that the model does not have.
        case "thinking", {"type": kind} if not known or kind == ("adaptive" if is_adaptive else "enabled"):
            return {key: value}
        case "reasoning_effort", str() if is_adaptive and value in _CLAUDE_EFFORTS:
            return {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": value}}
        case "reasoning_effort", str() if known and value in _BUDGETS and not known.get("supports_output_config"):
            return {"thinking": {"type": "enabled", "budget_tokens": _BUDGETS[value]}}
    return None


def _gemini(key: str, value: Any, model: str, known: Json) -> Json | None:
    match key, value:
        case _ if key in _GEMINI_GENERATION:
            return {"generationConfig": {_GEMINI_GENERATION[key]: value}}
        case "stop", _:
            return {"generationConfig": {"stopSequences": _listed(value)}}
        case "safety_settings", _:
            return {"safetySettings": value}
        case "reasoning_effort", str() if value in _BUDGETS and (version := re.match(r"gemini-(\d+)", model)):
            depth = {"thinkingLevel": value} if int(version[1]) >= 3 else {"thinkingBudget": _BUDGETS[value]}
            return {"generationConfig": {"thinkingConfig": depth | {"includeThoughts": True}}}
    return None


def _responses(key: str, value: Any, model: str, known: Json) -> Json | None:
    match key:
        case "reasoning_effort":
            return {"reasoning": value if isinstance(value, dict) else {"effort": value}}
        case "verbosity":
            return {"text": {"verbosity": value}}
        case "parallel_tool_calls":
            return {}
    return {key: value} if key in _SAME_IN_RESPONSES else None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_TRANSLATORS: dict[str, Callable[[str, Any, str, Json], Json | None]] = {
    "anthropic": _anthropic,
    "gemini": _gemini,
    "responses": _responses,
}
