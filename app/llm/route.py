"""Chooses how a model is reached: its provider, its address and its transport."""

import logging
import os
import re
from dataclasses import dataclass

from app.config.models import ModelConfig, TransportName
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.llm.native_settings import UntranslatableSettingError, translate

logger = logging.getLogger(__name__)

OLLAMA = "ollama_chat"
OPENAI_PROVIDERS = ("openai", "azure")

_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?")
_RESPONSES_ROUTE = "responses/"
_BASE_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "gemini": ("GEMINI_API_BASE",),
}
# Whose address a transport goes to if it is given none.
_HOME_PROVIDER = {"direct": "openai", "anthropic": "anthropic", "gemini": "gemini"}


@dataclass(frozen=True)
class Route:
    """The way to one model."""

    transport: TransportName
    provider: str
    # The provider's own name for the model.
    model: str
    # None is the provider's own address.
    api_base: str | None
    # The config's settings, over Inquest's defaults for this provider.
    settings: Json
    # The settings as the provider's own API names them.
    native_settings: Json
    # Also true of `responses` where only LiteLLM has the provider's login, or one of the settings.
    via_litellm: bool
    uses_responses_api: bool

    @property
    def origin(self) -> str:
        """Ids, signatures and reasoning go back only to the origin that gave them."""
        # These two store what LiteLLM stores, so a history can move between them and it.
        kind = "litellm" if self.transport in ("anthropic", "gemini") else self.transport
        return f"{kind}:{self.provider}/{self.model}"


def choose_route(name: str, config: ModelConfig, known: Json) -> Route:
    provider, model = _split_id(config, known)
    vendor = provider or ("anthropic" if known.get("litellm_provider") == "anthropic" else "")
    api_base = config.api_base or next(filter(None, map(os.environ.get, _BASE_VARIABLES.get(vendor, ()))), None)
    needs_responses = model.startswith(_RESPONSES_ROUTE) or (
        vendor in OPENAI_PROVIDERS and _has_tools_only_in_responses(model, config, known)
    )
    transport = config.transport or _usual_transport(vendor, config, needs_responses)
    if transport == "responses":
        model = model.removeprefix(_RESPONSES_ROUTE)
    if _HOME_PROVIDER.get(transport, vendor) != vendor and not api_base:
        # One provider's address must not get another's key.
        raise StartupError(f"models.{name}.api_base: transport {transport} needs it for {config.model}")

    uses_responses_api = transport == "responses" or (transport == "litellm" and needs_responses)
    settings = _private_by_default(vendor, api_base, known, uses_responses_api) | config.settings
    via_litellm = transport == "litellm" or (transport == "responses" and vendor != "openai")
    native_settings: Json = {}
    if not via_litellm and transport != "direct":
        try:
            native_settings = translate(transport, settings, model, known)
        except UntranslatableSettingError as setting:
            advice = f"transport {transport} cannot send it. Put the API's own field in extra_body"
            if config.transport in ("anthropic", "gemini"):
                raise StartupError(f"models.{name}.settings.{setting}: {advice}, or use transport litellm") from None
            logger.info("Model %s goes through LiteLLM for its setting %s: %s to avoid that", name, setting, advice)
            transport, via_litellm = "responses" if uses_responses_api else "litellm", True
    return Route(transport, provider, model, api_base, settings, native_settings, via_litellm, uses_responses_api)


def _split_id(config: ModelConfig, known: Json) -> tuple[str, str]:
    provider, slash, model = config.model.partition("/")
    if not slash:
        compatible = known.get("litellm_provider") == "openai" or (not known and config.api_base)
        return "openai" if compatible else "", config.model
    # LiteLLM's `ollama/` imitates tools by prompt; the chat API has real ones.
    return OLLAMA if provider == "ollama" else provider, model


def _usual_transport(vendor: str, config: ModelConfig, needs_responses: bool) -> TransportName:
    if vendor == "openai":
        return "responses" if needs_responses else "direct"
    # Logins other than an API key are LiteLLM's, and so is this variable.
    key = config.api_key.get_secret_value() if config.api_key else ""
    is_plain = key and not key.startswith("sk-ant-oat") and not os.environ.get("LITELLM_ANTHROPIC_DISABLE_URL_SUFFIX")
    if vendor == "anthropic" and is_plain:
        return "anthropic"
    return "gemini" if vendor == "gemini" and key else "litellm"


def _has_tools_only_in_responses(model: str, config: ModelConfig, known: Json) -> bool:
    """From GPT-5.4 on, OpenAI's chat API refuses tools while the model reasons, as it does unasked from 5.6 on."""
    match = _GPT_VERSION.match(model)
    version = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    effort = config.settings.get("reasoning_effort")
    return known.get("mode") == "responses" or (effort != "none" and version >= ((5, 4) if effort else (5, 6)))


def _private_by_default(vendor: str, api_base: str | None, known: Json, uses_responses_api: bool) -> Json:
    """Asks the provider not to store the incident's data, as OpenAI's APIs may unless they are told."""
    if uses_responses_api:
        # The reasoning then comes back to be stored here. A model that does not reason refuses the request for it.
        reasons = known.get("supports_reasoning") or not known
        return {"store": False} | ({"include": ["reasoning.encrypted_content"]} if reasons else {})
    return {"store": False} if vendor == "openai" and (known or not api_base) else {}
