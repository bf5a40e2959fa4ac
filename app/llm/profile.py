"""One model's config with its blanks filled from what is known of it."""

from dataclasses import dataclass

from app.config.models import ModelConfig
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.llm.pricing import Tariff, tariff_of
from app.llm.route import OLLAMA, OPENAI_PROVIDERS, Route, choose_route

_UNKNOWN_WINDOW = 128_000
# Ollama sets memory aside for the whole window.
_UNKNOWN_OLLAMA_WINDOW = 32_768
_UNKNOWN_OUTPUT = 8_192
# Providers count the output limit against the rate limit, whatever the reply takes.
_MOST_DEFAULT_OUTPUT = 32_000


@dataclass(frozen=True)
class Profile(Route):
    """All that is needed to call one model: its address, its limits and what its provider accepts."""

    name: str
    config: ModelConfig
    context_window: int
    max_output_tokens: int
    # The request field for `max_output_tokens`. None leaves the limit of an unknown model to its provider.
    output_field: str | None
    tariff: Tariff
    strict_tools: bool
    structured_output: bool
    cache_markers: bool
    # The same model by chat completions, for an `api_base` that turns out to have no Responses API.
    by_chat: "Profile | None"


def resolve(name: str, config: ModelConfig, known: Json) -> Profile:
    route = choose_route(name, config, known)
    provider, transport = route.provider, route.transport
    window, output = _limits(name, config, known, provider)
    by_openai = provider in OPENAI_PROVIDERS
    output_field = None
    if config.max_output_tokens or "max_output_tokens" in known or provider == OLLAMA:
        # OpenAI's reasoning models refuse the older name, and many compatible servers ignore the newer one.
        at_openai = by_openai and (known or not route.api_base)
        output_field = "max_completion_tokens" if at_openai else "max_tokens"
    # Other providers imitate a response format with a forced tool, or cannot call tools under one.
    combines_format = by_openai or transport == "direct" or bool(known.get("supports_native_structured_output"))
    speaks_to_anthropic = transport == "anthropic" or (transport == "litellm" and not by_openai)
    is_guess = transport == "responses" and route.api_base and not config.transport and "responses/" not in config.model
    return Profile(
        **vars(route),
        name=name,
        config=config,
        context_window=window,
        max_output_tokens=output,
        output_field=output_field,
        tariff=tariff_of(config.prices, known),
        strict_tools=_chosen(config.strict_tools, by_openai and bool(known.get("supports_response_schema"))),
        structured_output=_chosen(config.structured_output, combines_format),
        cache_markers=_chosen(config.cache_markers, "claude" in route.model and speaks_to_anthropic),
        by_chat=resolve(name, config.model_copy(update={"transport": "direct"}), known) if is_guess else None,
    )


def _chosen(configured: bool | None, default: bool) -> bool:
    return default if configured is None else configured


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
    # Claude refuses a limit that is not above its budget for thinking.
    thinking = config.settings.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    most = _MOST_DEFAULT_OUTPUT + (max(budget, 0) if isinstance(budget, int) else 0)
    output: int = min(known.get("max_output_tokens") or min(_UNKNOWN_OUTPUT, window // 4), most)
    return window, output if output < window // 2 else window // 4
