import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from app.config.models import ModelConfig, check_fallbacks, models_from_environment
from app.domain.errors import StartupError
from app.llm.registry import resolve_profiles
from tests.llm.helpers import profile_of

KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")


@pytest.fixture(autouse=True)
def _bare_environment(monkeypatch):
    for variable in ("INQUEST_MODEL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_API_BASE", *KEY_VARIABLES):
        monkeypatch.delenv(variable, raising=False)


def test_known_models_bring_their_limits_and_prices():
    ids = ["openai/gpt-4o", "gpt-4o", "anthropic/claude-sonnet-latest", "ollama/llama3.1", "groq/gpt-4o"]
    named, bare, alias, ollama, namesake = resolve_profiles({model: ModelConfig(model=model) for model in ids})
    for profile in (named, bare):
        assert (profile.transport, profile.context_window, profile.max_output_tokens) == ("direct", 128_000, 16_384)
        assert profile.output_field == "max_completion_tokens"
    assert (alias.transport, alias.cache_markers, bool(alias.tariff.tiers)) == ("litellm", True, True)
    assert (ollama.provider, ollama.context_window, ollama.max_output_tokens) == ("ollama_chat", 8_192, 2_048)
    assert not namesake.tariff.tiers


@pytest.mark.parametrize("known", [{}, {"max_input_tokens": 272_000, "max_output_tokens": 128_000}])
@pytest.mark.parametrize("window", [2_048, 8_192, 32_000])
def test_a_small_window_alone_leaves_room_for_a_prompt(known, window):
    assert profile_of(known=known, context_window=window).max_output_tokens == window // 4


def test_an_unknown_models_output_limit_is_sent_only_if_it_is_configured():
    base = "http://127.0.0.1:1/v1"
    assert profile_of(api_base=base).output_field is None
    assert profile_of(api_base=base, max_output_tokens=500).output_field == "max_tokens"


def test_a_model_without_a_chat_api_takes_the_responses_transport():
    ids = ["openai/responses/gpt-5.5", "openai/gpt-5-pro"]
    profiles = resolve_profiles({model: ModelConfig(model=model) for model in ids})
    assert [profile.origin for profile in profiles] == ["responses:openai/gpt-5.5", "responses:openai/gpt-5-pro"]
    assert all(profile.tariff.tiers for profile in profiles)


def test_so_does_one_that_reasons(monkeypatch):
    assert profile_of("openai/gpt-5.5").transport == "direct"
    assert profile_of("openai/gpt-5.5", reasoning_effort="high").transport == "responses"
    assert profile_of("openai/gpt-6.2-sol").transport == "responses"
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    gateway = profile_of("openai/gpt-6.2-sol")
    assert (gateway.transport, gateway.api_base) == ("responses", "http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("model", "config", "transport", "via_litellm"),
    [
        ("anthropic/claude-sonnet-5-5", {"thinking": {"type": "adaptive"}}, "anthropic", False),
        ("claude-sonnet-5-5", {}, "anthropic", False),
        ("gemini/gemini-3.8-flash", {"reasoning_effort": "high"}, "gemini", False),
        ("openai/gpt-5.6", {}, "responses", False),
        ("anthropic/claude-sonnet-5-5", {"transport": "litellm"}, "litellm", True),
        ("anthropic/claude-sonnet-5-5", {"thinking": {"type": "enabled", "budget_tokens": 2_000}}, "litellm", True),
        ("anthropic/claude-sonnet-5-5", {"api_key": None}, "litellm", True),
        ("gemini/gemini-3.8-flash", {"settings": {"additional_drop_params": ["seed"]}}, "litellm", True),
        ("openai/gpt-5.6", {"seed": 1}, "responses", True),
        ("azure/gpt-5.6", {"transport": "responses"}, "responses", True),
    ],
)
def test_litellm_takes_what_inquests_own_transports_cannot_honour(model, config, transport, via_litellm):
    (profile,) = resolve_profiles({"main": ModelConfig(model=model, **{"api_key": "key"} | config)})
    assert (profile.transport, profile.via_litellm) == (transport, via_litellm)


def test_a_chosen_transport_refuses_a_setting_that_it_cannot_send():
    with pytest.raises(StartupError, match=r"models\.main\.settings\.seed: .* or use transport litellm"):
        profile_of("anthropic/claude-sonnet-5-5", transport="anthropic", seed=1)


def test_the_variable_for_a_providers_address_is_honoured(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    assert profile_of("anthropic/claude-sonnet-5-5", api_key="key").api_base == "http://127.0.0.1:1"


def test_another_providers_key_never_goes_to_the_default_address():
    with pytest.raises(StartupError, match=r"models\.main\.api_base"):
        profile_of("anthropic/claude-sonnet-5-5", transport="direct")
    with pytest.raises(StartupError, match=r"models\.main\.api_base"):
        profile_of("openai/gpt-5.5", transport="anthropic")


def test_an_output_limit_that_fills_a_known_window_is_refused():
    with pytest.raises(StartupError, match=r"models\.main\.max_output_tokens: 9000 leaves no room"):
        profile_of(known={"max_input_tokens": 8_192}, max_output_tokens=9_000)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"context_window": 1_000, "max_output_tokens": 1_000}, "less than context_window"),
        ({"settings": {"drop_params": True}}, "silently drop the tools"),
        ({"settings": {"max_tokens": 5}}, "use max_output_tokens"),
        ({"api_base": "localhost:8000"}, "http:// or https://"),
        ({"api_key": "two\nlines"}, "one line"),
        ({"extra_headers": {"Bad Name": "value"}}, "extra_headers"),
        ({"extra_body": "text"}, "extra_body must be a mapping"),
        ({"temprature": 0}, "temprature"),
    ],
)
def test_a_bad_model_config_names_its_cause(config, cause):
    with pytest.raises(ValidationError, match=cause):
        ModelConfig(model="openai/scripted", **config)


@pytest.mark.parametrize("fallback", ["main", "missing"])
def test_a_fallback_must_be_another_model(fallback):
    with pytest.raises(ValueError, match=f"main.fallbacks: '{fallback}'"):
        check_fallbacks({"main": ModelConfig(model="openai/scripted", fallbacks=[fallback])})


def test_the_environment_chooses_a_model(monkeypatch):
    assert models_from_environment() == {}
    for variable in KEY_VARIABLES:
        monkeypatch.setenv(variable, f"{variable}-value\n")
    profiles = resolve_profiles(models_from_environment())
    assert [profile.config.api_key.get_secret_value() for profile in profiles] == [f"{v}-value" for v in KEY_VARIABLES]
    assert all(profile.tariff.tiers for profile in profiles)
    monkeypatch.setenv("INQUEST_MODEL", "ollama/qwen3")
    assert [(config.model, config.api_key) for config in models_from_environment().values()] == [("ollama/qwen3", None)]


def test_litellm_is_imported_neither_by_inquests_own_transports_nor_for_a_model_that_nobody_has_asked():
    program = """
import asyncio, sys
from aiohttp import test_utils, web
from app.config.models import ModelConfig
from app.llm.registry import open_models
from tests.llm.helpers import Heard, request_of, user
from tests.llm.transports.wires import anthropic, gemini, responses

async def main():
    app = web.Application()
    app.add_routes(web.post(w.path, w.answer) for w in (anthropic.Anthropic(), gemini.Gemini(), responses.Responses()))
    async with test_utils.TestServer(app, host="127.0.0.1") as server:
        bases = {"anthropic/claude": "", "gemini/gemini": "/v1beta", "openai/gpt-5.6": "/v1", "mistral/unasked": ""}
        configs = {m: ModelConfig(model=m, api_key="k", api_base=str(server.make_url(b))) for m, b in bases.items()}
        async with open_models(configs) as models:
            for model in list(models.values())[:3]:
                print(len((await model.reply(request_of(user("key-0123456789ab")), Heard())).calls), end=" ")
    print("litellm" in sys.modules)

asyncio.run(main())
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=Path(__file__).parents[2]
    )
    assert done.stdout == "2 2 2 False\n", done.stderr


def test_the_default_output_limit_spares_the_rate_limit_and_leaves_room_to_think():
    known = {"max_input_tokens": 1_000_000, "max_output_tokens": 128_000}
    assert profile_of(known=known).max_output_tokens == 32_000
    assert profile_of(known=known, thinking={"type": "enabled", "budget_tokens": 40_000}).max_output_tokens == 72_000
    assert profile_of(known=known, max_output_tokens=100_000).max_output_tokens == 100_000


@pytest.mark.parametrize(
    "module", ["azure.identity", "google.oauth2.service_account", "google.auth.transport.requests"]
)
def test_what_litellm_imports_for_entra_and_vertex_logins_is_installed(module):
    assert importlib.util.find_spec(module)
