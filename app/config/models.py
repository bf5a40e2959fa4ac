"""The config's `models`, and the models that the environment alone chooses."""

import os
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from app.config.base import Section
from app.config.policy import Seconds

TransportName = Literal["direct", "responses", "anthropic", "gemini", "litellm"]

# The ids of a provider's models, its usual key variable, and the model that this variable alone chooses.
_PROVIDERS = (
    (r"openai/|gpt-|o\d", "OPENAI_API_KEY", "openai/gpt-5.5"),
    ("anthropic/|claude-", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"),
    ("gemini/", "GEMINI_API_KEY", "gemini/gemini-3.8-flash"),
)
# These may stand beside `model`, as they do in LiteLLM's model lists.
_COMMON_SETTINGS = ("temperature", "top_p", "seed", "reasoning_effort", "thinking", "api_version", "extra_body")
_RESERVED_SETTINGS = {
    **dict.fromkeys(("model", "messages", "stream", "n"), "Inquest sets it"),
    **dict.fromkeys(("tools", "tool_choice", "response_format"), "each turn sets it"),
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "use max_output_tokens"),
    **dict.fromkeys(("api_base", "api_key", "extra_headers"), "put it beside model"),
    "num_ctx": "use context_window",
    "drop_params": "it can silently drop the tools; name what to drop in additional_drop_params",
}


def _header_safe(value: str) -> str:
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("must be one line of printable ASCII")
    return value


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    if parts.username or parts.password:
        raise ValueError("must hold no credentials; use api_key or extra_headers")
    return url


_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
_HeaderValue = Annotated[str, AfterValidator(_header_safe)]
_Key = Annotated[SecretStr, AfterValidator(lambda key: SecretStr(_header_safe(key.get_secret_value())))]


class Prices(Section):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class ModelConfig(Section):
    """One entry of `models`."""

    model: str = Field(min_length=1)
    api_base: Annotated[str, AfterValidator(_http_url)] | None = None
    api_key: _Key | None = None
    extra_headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict)
    transport: TransportName | None = None
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    prices: Prices | None = None
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    fallbacks: tuple[str, ...] = ()
    max_retries: int = Field(5, ge=0, le=100)
    stall_timeout_seconds: Seconds = 300
    # If one of these three is None, what is known of the model decides it.
    strict_tools: bool | None = None
    structured_output: bool | None = None
    cache_markers: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_common_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(settings := given.get("settings", {}), dict):
            return given
        common = {key: given[key] for key in _COMMON_SETTINGS if key in given}
        return {key: value for key, value in given.items() if key not in common} | {"settings": settings | common}

    @model_validator(mode="before")
    @classmethod
    def _take_usual_key(cls, given: Any) -> Any:
        """Read here rather than by a transport, so that the key is among the config's secrets."""
        if isinstance(given, dict) and given.get("api_key") is None:
            for ids, variable, _ in _PROVIDERS:
                if re.match(ids, str(given.get("model"))) and os.environ.get(variable):
                    return given | {"api_key": os.environ[variable]}
        return given

    @field_validator("settings")
    @classmethod
    def _usable_settings(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key, advice in _RESERVED_SETTINGS.items():
            if key in settings:
                raise ValueError(f"{key} cannot be set here: {advice}")
        if not isinstance(settings.get("extra_body") or {}, dict):
            raise ValueError("extra_body must be a mapping")
        return settings

    @model_validator(mode="after")
    def _room_for_a_prompt(self) -> Self:
        if self.context_window and self.max_output_tokens and self.max_output_tokens >= self.context_window:
            raise ValueError("max_output_tokens must be less than context_window, which also holds the prompt")
        return self


def check_fallbacks(models: dict[str, ModelConfig]) -> dict[str, ModelConfig]:
    for name, config in models.items():
        for fallback in config.fallbacks:
            if fallback == name or fallback not in models:
                raise ValueError(f"{name}.fallbacks: {fallback!r} is not the name of another model")
    return models


def models_from_environment() -> dict[str, ModelConfig]:
    """The model that INQUEST_MODEL names, else one for each provider whose key is set."""
    chosen = os.environ.get("INQUEST_MODEL", "").strip()
    ids = [chosen] if chosen else [model for _, variable, model in _PROVIDERS if os.environ.get(variable)]
    return {model: ModelConfig(model=model) for model in ids}
