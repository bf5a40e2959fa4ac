"""One model's config with its blanks filled from what is known of it."""

import os
import re
from dataclasses import dataclass

from app.config.models import ModelConfig, TransportName
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.llm.pricing import Tariff, tariff_of

OLLAMA = "ollama_chat"

_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?")
_RESPONSES_ROUTE = "responses/"
_UNKNOWN_WINDOW = 128_000
# Ollama sets memory aside for the whole window.
_UNKNOWN_OLLAMA_WINDOW = 32_768
_UNKNOWN_OUTPUT = 8_192


@dataclass(frozen=True)
class Profile:
    """All that is needed to call one model: its address, its limits and what its provider accepts."""

    name: str
    config: ModelConfig
    transport: TransportName
    provider: str
    # The provider's own name for the model.
    model: str
    # None is the provider's own address.
    api_base: str | None
    context_window: int
    max_output_tokens: int
    # The request field for `max_output_tokens`. None leaves the limit of an unknown model to its provider.
    output_field: str | None
    tariff: Tariff
    strict_tools: bool
    structured_output: bool
    cache_markers: bool

    @property
    def origin(self) -> str:
        """Ids, signatures and reasoning go back only to the origin that gave them."""
        return f"{self.transport}:{self.provider}/{self.model}"


def resolve(name: str, config: ModelConfig, known: Json) -> Profile:
    provider, model = _split_id(config, known)
    api_base = config.api_base
    if provider == "openai":
        api_base = api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or None
    transport = config.transport or "litellm"
    if provider == "openai" and not config.transport:
        needs_responses = not api_base and _has_tools_only_in_responses(model, config, known)
        transport = "responses" if needs_responses or model.startswith(_RESPONSES_ROUTE) else "direct"
    if transport == "responses":
        model = model.removeprefix(_RESPONSES_ROUTE)
    if transport == "direct" and provider != "openai" and not api_base:
        # The default address is OpenAI's, which must not get another provider's key.
        raise StartupError(f"models.{name}.api_base: transport direct needs it for {config.model}")
    window, output = _limits(name, config, known, provider)
    by_openai = provider in ("openai", "azure")
    output_field = None
    if config.max_output_tokens or "max_output_tokens" in known or provider == OLLAMA:
        # OpenAI's reasoning models refuse the older name, and many compatible servers ignore the newer one.
        at_openai = by_openai and (known or not api_base)
        output_field = "max_completion_tokens" if at_openai else "max_tokens"
    # Other providers imitate a response format with a forced tool, or cannot call tools under one.
    combines_format = by_openai or transport == "direct" or bool(known.get("supports_native_structured_output"))
    return Profile(
        name=name,
        config=config,
        transport=transport,
        provider=provider,
        model=model,
        api_base=api_base,
        context_window=window,
        max_output_tokens=output,
        output_field=output_field,
        tariff=tariff_of(config.prices, known),
        strict_tools=_chosen(config.strict_tools, by_openai and bool(known.get("supports_response_schema"))),
        structured_output=_chosen(config.structured_output, combines_format),
        cache_markers=_chosen(config.cache_markers, "claude" in model and not by_openai and transport == "litellm"),
    )


def _has_tools_only_in_responses(model: str, config: ModelConfig, known: Json) -> bool:
    """From GPT-5.4 on, OpenAI's chat API refuses tools while the model reasons, as it does unasked from 5.6 on."""
    match = _GPT_VERSION.match(model)
    version = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    effort = config.settings.get("reasoning_effort")
    return known.get("mode") == "responses" or (effort != "none" and version >= ((5, 4) if effort else (5, 6)))


def _chosen(configured: bool | None, default: bool) -> bool:
    return default if configured is None else configured


def _split_id(config: ModelConfig, known: Json) -> tuple[str, str]:
    provider, slash, model = config.model.partition("/")
    if not slash:
        compatible = known.get("litellm_provider") == "openai" or (not known and config.api_base)
        return "openai" if compatible else "", config.model
    # LiteLLM's `ollama/` imitates tools by prompt; the chat API has real ones.
    return OLLAMA if provider == "ollama" else provider, model


def _limits(name: str, config: ModelConfig, known: Json, provider: str) -> tuple[int, int]:
    unknown_window = _UNKNOWN_OLLAMA_WINDOW if provider == OLLAMA else _UNKNOWN_WINDOW
    window: int = config.context_window or known.get("max_input_tokens") or unknown_window
    if config.max_output_tokens:
        if config.max_output_tokens >= window:
            raise StartupError(
                f"models.{name}.max_output_tokens: {config.max_output_tokens} leaves no room for a prompt "
                f"in a window of {window} tokens; lower it, or set context_window"
            )
        return window, config.max_output_tokens
    output: int = known.get("max_output_tokens") or min(_UNKNOWN_OUTPUT, window // 4)
    return window, output if output < window // 2 else window // 4
