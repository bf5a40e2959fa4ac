"""What providers refuse in a request that others take, and how Inquest learns of it.

Each name is something that `transports/payload.py` can build a request without. A few are known from the model's name.
The rest are read from the provider's refusal, which also covers models behind a gateway or under another name.
"""

import re
from typing import Literal

Dispensable = Literal[
    "response_format",
    "signed_reasoning",
    "tool_choice",
    "parallel_tool_calls",
    "stream_options",
    "store",
    "max_tokens",
    "large_output_limit",
    "reasoning_content",
    "replayed_fields",
    "calls_without_reasoning",
    "unsigned_calls",
    "system_role",
    "loose_role_order",
    "long_ids",
    "odd_property_names",
    "earlier_images",
]

# The provider's rules for any history. They are remembered, unlike those that one caller's options may have caused.
LASTING: frozenset[Dispensable] = frozenset(
    {
        "stream_options",
        "max_tokens",
        "calls_without_reasoning",
        "unsigned_calls",
        "system_role",
        "loose_role_order",
        "long_ids",
        "odd_property_names",
    }
)

_UNKNOWN = r"unsupported|not (permitted|supported|allowed)|unknown|unrecognized|extra_forbidden|extra inputs"


def _unknown_field(names: str) -> str:
    return rf"\b({names})\b.{{0,80}}({_UNKNOWN})|({_UNKNOWN}).{{0,80}}\b({names})\b"


_WORDS: dict[Dispensable, str] = {
    "response_format": r"response[ _]?(format|schema|mime)|json[ _](schema|mode|object)|output_(config\.)?format"
    r"|text\.format|structured output",
    "signed_reasoning": r"signature\W* in \W*thinking|encrypted[ _]content|thinking\W* blocks .{0,60}cannot be modified"
    r"|(corrupted|invalid) thought.signature|thought.signature is not valid|reasoning\W* was provided without",
    "tool_choice": r"tool[_ ]choice",
    "parallel_tool_calls": "parallel_tool_calls",
    "stream_options": "stream_options",
    "store": _unknown_field("store"),
    "max_tokens": r"use \W*max_completion_tokens",
    "reasoning_content": _unknown_field("reasoning|reasoning_content"),
    "replayed_fields": _unknown_field("reasoning_details|thinking_blocks|extra_content|provider_specific_fields"),
    "calls_without_reasoning": r"missing \W*reasoning_content|reasoning_content.{0,40}(is missing|must be passed back)",
    "unsigned_calls": r"missing a \W*thought_signature",
    "system_role": r"system role not supported|developer instruction is not enabled",
    "loose_role_order": r"unexpected role|roles must alternate|successive user|must start with a user"
    r"|alternat\w+ between",
    "long_ids": r"tool.call.ids? .{0,120}length"
    r"|(tool_use\.id|tool_use_id|call_id|\]\.id)\W+string (should match|too long)",
    "odd_property_names": r"property keys should match",
    "earlier_images": r"image|multi.?modal|\bvision\b",
}
_BY_MODEL_NAME: dict[str, set[Dispensable]] = {
    r"(mis|mix|minis|magis|dev|code|pix)s?tral": {"loose_role_order", "long_ids"},
    "gemma": {"loose_role_order"},
    "claude|anthropic": {"odd_property_names"},
}


def known_for(model_id: str) -> frozenset[Dispensable]:
    return frozenset(
        part for name, parts in _BY_MODEL_NAME.items() if re.search(name, model_id.lower()) for part in parts
    )


def named_in(refusal: str) -> set[Dispensable]:
    return {part for part, words in _WORDS.items() if re.search(words, refusal, re.IGNORECASE)}
