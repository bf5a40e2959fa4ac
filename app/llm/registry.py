"""Turns the config's `models` into models that can be asked for a reply."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from app.config.models import ModelConfig
from app.llm.known_models import look_up
from app.llm.model import Model
from app.llm.profile import Profile, resolve
from app.llm.provider import Endpoint, ProviderModel, ResponsesOrChat
from app.llm.transports.over_http import HttpTransport, new_session
from app.llm.transports.through_litellm import LiteLLMTransport, choose_proxy


def resolve_profiles(configs: dict[str, ModelConfig]) -> list[Profile]:
    known = look_up(config.model for config in configs.values())
    return [resolve(name, config, known[config.model]) for name, config in configs.items()]


@asynccontextmanager
async def open_models(configs: dict[str, ModelConfig]) -> AsyncIterator[dict[str, Model]]:
    """The configured models, in their order. No provider is called until a reply is asked for."""
    profiles = await asyncio.to_thread(resolve_profiles, configs)
    async with new_session() as own, new_session(choose_proxy) as litellms:
        endpoints = {profile.name: _endpoint(profile, own, litellms) for profile in profiles}
        yield {
            name: ProviderModel(endpoints[name], [endpoints[fallback] for fallback in config.fallbacks])
            for name, config in configs.items()
        }


def _endpoint(profile: Profile, own: aiohttp.ClientSession, litellms: aiohttp.ClientSession) -> Endpoint:
    transport = LiteLLMTransport(profile, litellms) if profile.via_litellm else HttpTransport(profile, own)
    if profile.by_chat:
        return ResponsesOrChat(profile, transport, _endpoint(profile.by_chat, own, litellms))
    return Endpoint(profile, transport)
