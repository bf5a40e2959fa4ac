"""Each provider's own wire format, in a real service, over Inquest's own transport and over LiteLLM."""

import json

import pytest
from aiohttp import web

from app.demo.loopback import serve_in_thread
from tests.llm.transports.wires.anthropic import BOUND, Anthropic
from tests.llm.transports.wires.gemini import CALL_SIGNATURE, TEXT_SIGNATURE, Gemini, field
from tests.llm.transports.wires.ollama import Ollama
from tests.llm.transports.wires.responses import REASONING, Responses, encrypted
from tests.llm.transports.wires.wire import ANSWER, THOUGHT
from tests.support.provider import Reply

WIRES = {"anthropic": Anthropic(), "gemini": Gemini(), "ollama": Ollama(), "responses": Responses()}
NATIVE = ("anthropic", "gemini", "responses")
SERVERS = list(WIRES.values())
WIRES |= {f"{name}-litellm": WIRES[name] for name in NATIVE}
every_wire = pytest.mark.parametrize("name", WIRES)


def both_transports(name):
    return pytest.mark.parametrize("name", [name, f"{name}-litellm"])


@pytest.fixture(scope="module")
def api(launch_for_module, provider):
    app = web.Application()
    app.add_routes(web.post(wire.path, wire.answer) for wire in SERVERS)
    with serve_in_thread(app) as url:
        models = {
            "anthropic": {"model": "anthropic/claude-sonnet-5-5", "api_base": url, "thinking": {"type": "adaptive"}},
            "gemini": {"model": "gemini/gemini-3.8-flash", "api_base": f"{url}/v1beta"},
            "ollama": {"model": "ollama/house-model", "api_base": url, "context_window": 24_000, "temperature": 0.25},
            "responses": {"model": "openai/responses/gpt-5.5", "api_base": f"{url}/v1"},
        }
        models = {name: model | {"api_key": "wire-key-0123456789"} for name, model in models.items()}
        models |= {f"{name}-litellm": models[name] | {"transport": "litellm"} for name in NATIVE}
        models["chat"] = provider.model(transport="litellm", extra_headers={"X-Team": "sre"})
        models["direct"] = provider.model()
        yield launch_for_module(models=models).api


@pytest.fixture(autouse=True)
def _nothing_was_refused():
    yield
    refusals = [wire.refusals.pop() for wire in SERVERS for _ in list(wire.refusals)]
    assert not refusals


def investigate(api, target, name, *failures, **options):
    """Pauses on the write and approves it. `failures` meet the requests after the pause."""
    probe = target.probe()
    before = api.ask(probe.key, model=name, **options)
    WIRES[name].failures[probe.key] += failures
    after = api.decide(before.last("approval_required"))
    assert probe.count == 2
    return before, after, WIRES[name].requests[probe.key]


@every_wire
def test_a_turn_pauses_and_resumes(api, target, name):
    before, after, requests = investigate(api, target, name)
    end = after.last("ai_answer_end")
    assert end["analysis"] == after.text == ANSWER
    assert before.all("ai_message")[0]["reasoning"] == THOUGHT
    assert len(requests) == 2
    usage = api.turn(end["turn_id"])["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (2000, 100)
    if name == "ollama":
        assert (usage["cached_tokens"], usage["cost"]) == (0, None)
    else:
        assert usage["cached_tokens"] == 1200
        assert usage["cost"] > 0


@both_transports("anthropic")
def test_anthropic_gets_back_its_ids_and_every_thinking_block(api, target, name):
    _, _, (first, second) = investigate(api, target, name)
    blocks = second["messages"][1]["content"]
    assert [block["type"] for block in blocks[:3]] == ["thinking", "redacted_thinking", "thinking"]
    assert [block["id"] for block in blocks[3:]] == ["toolu_01read", "toolu_01write"]
    assert first["thinking"]["type"] == "adaptive"
    assert "cache_control" in second["system"][0]
    assert "cache_control" in json.dumps(second["messages"][-1])


@both_transports("anthropic")
def test_thinking_that_a_new_system_prompt_voids_is_left_out_from_then_on(api, target, name):
    _, after, requests = investigate(api, target, name)
    options = {"conversation_id": after.last("ai_answer_end")["conversation_id"], "model": name}
    for question in ("And now?", "And then?"):
        assert api.ask(question, instructions="Be brief.", **options).last("ai_answer_end")["analysis"] == ANSWER
    assert BOUND in WIRES[name].refusals.pop()
    answers = [message["content"] for message in requests[-1]["messages"] if message["role"] == "assistant"]
    assert [blocks[0]["type"] for blocks in answers] == ["tool_use", "text", "thinking"]


@both_transports("gemini")
def test_gemini_gets_each_signature_back_on_its_own_part(api, target, name):
    before, after, requests = investigate(api, target, name)
    end = after.last("ai_answer_end")
    api.ask("And now?", conversation_id=end["conversation_id"], model=name).last("ai_answer_end")
    calls, answer = (content["parts"] for content in requests[-1]["contents"] if content["role"] == "model")
    assert [field(part, "thoughtSignature") for part in calls if field(part, "functionCall")] == [CALL_SIGNATURE, None]
    assert json.dumps(calls).count(CALL_SIGNATURE) == 1
    assert field(answer[-1], "thoughtSignature") == TEXT_SIGNATURE
    assert CALL_SIGNATURE[:12] not in str(before)


def test_ollama_gets_real_tools_its_context_size_and_its_thinking(api, target):
    _, _, (first, second) = investigate(api, target, "ollama", parallel_tool_calls=True)
    assert first["options"] == {"num_ctx": 24_000, "num_predict": 6_000, "temperature": 0.25}
    assert "write" in [tool["function"]["name"] for tool in first["tools"]]
    assert second["messages"][2]["thinking"] == THOUGHT


def test_ollama_is_asked_for_a_format_in_words(api, target):
    probe = target.probe()
    api.pause(probe.key, model="ollama", response_format={"type": "json_object"})
    assert "JSON" in WIRES["ollama"].requests[probe.key][0]["messages"][0]["content"]


@both_transports("responses")
def test_responses_gets_back_its_encrypted_reasoning(api, target, name):
    _, _, (_, second) = investigate(api, target, name)
    assert second["store"] is False
    assert [item for item in second["input"] if item.get("type") == "reasoning"] == list(map(encrypted, REASONING))
    assert [item["call_id"] for item in second["input"][-2:]] == ["call_read", "call_write"]


@every_wire
def test_the_last_step_forbids_tools(api, target, name):
    _, after, (_, last) = investigate(api, target, name, max_steps=2)
    assert after.last("ai_answer_end")["analysis"] == ANSWER
    if name == "ollama":
        assert not last.get("tools")
    else:
        assert last["tools"]
        assert "none" in json.dumps(last.get("tool_choice") or field(last, "toolConfig")).lower()


@every_wire
@pytest.mark.parametrize("failure", [503, "cut", "ends"])
def test_an_outage_or_a_broken_stream_is_retried(api, target, name, failure):
    _, after, requests = investigate(api, target, name, failure)
    assert after.last("ai_answer_end")["analysis"] == ANSWER
    assert len(requests) == 3
    assert failure != "ends" or "step_restarted" in after.names


@every_wire
@pytest.mark.parametrize(("status", "code"), [(401, "provider_error"), (429, "rate_limited")])
def test_a_refusal_or_an_hours_wait_ends_the_turn_with_the_reason(api, target, name, status, code):
    _, after, requests = investigate(api, target, name, status)
    error = after.last("error")
    assert error["code"] == code
    assert "A scripted failure" in error["msg"]
    assert len(requests) == 2


@every_wire
def test_a_prompt_that_is_too_long_is_told_from_other_refusals(api, target, name):
    probe = target.probe()
    WIRES[name].failures[probe.key] += ["too_long"] * 2
    assert api.ask(probe.key, model=name).last("error")["code"] == "context_overflow"


@every_wire
def test_a_conversation_moves_to_another_provider_without_the_first_ones_state(api, target, provider, name):
    _, after, _ = investigate(api, target, name)
    script = provider.script()
    api.ask(script.ask, conversation_id=after.last("ai_answer_end")["conversation_id"], model="direct")
    messages = script.requests[0]["messages"]
    assert {key for message in messages for key in message} == {"role", "content", "tool_calls", "tool_call_id"}
    assert {key for call in messages[2]["tool_calls"] for key in call} == {"id", "type", "function"}


@pytest.mark.parametrize("name", ["anthropic", "gemini"])
@pytest.mark.parametrize(("first", "then"), [("-litellm", ""), ("", "-litellm")])
def test_signatures_move_between_litellm_and_inquests_own_transport(api, target, name, first, then):
    _, after, requests = investigate(api, target, name + first)
    conversation_id = after.last("ai_answer_end")["conversation_id"]
    assert api.ask("And now?", conversation_id=conversation_id, model=name + then).text == ANSWER
    signatures = ["first+", "silent+"] if name == "anthropic" else [CALL_SIGNATURE, TEXT_SIGNATURE]
    assert all(signature in json.dumps(requests[-1]) for signature in signatures)


@every_wire
def test_a_history_from_another_provider_is_accepted(api, target, provider, name):
    probe = target.probe()
    script = provider.script(Reply(calls=[probe.call("read")], reasoning="Foreign thoughts"), "Nothing yet.")
    end = api.ask(f"{script.ask} {probe.key}", model="direct").last("ai_answer_end")
    assert api.ask("Go on.", conversation_id=end["conversation_id"], model=name).text == ANSWER
    assert "Foreign thoughts" not in json.dumps(WIRES[name].requests[probe.key])


def test_an_unknown_chat_model_keeps_its_tools_and_reasoning(api, target, provider):
    extra = {"google": {"thought_signature": CALL_SIGNATURE}}
    call = target.probe().call("write").wire() | {"index": 0, "extra_content": extra}
    script = provider.script(Reply(deltas=[{"reasoning_content": THOUGHT}, {"tool_calls": [call]}]), ANSWER)
    assert api.decide(api.pause(script.ask, model="chat")).text == ANSWER
    replayed = script.requests[-1]["messages"][-2]
    assert (replayed["reasoning_content"], replayed["tool_calls"][0]["extra_content"]) == (THOUGHT, extra)
    assert script.headers[0]["X-Team"] == "sre"


def test_half_a_surrogate_pair_does_not_end_a_turn(api, provider):
    script = provider.script(Reply(deltas=[{"content": "a\x00\ud83d"}, {"content": "\ude00 \udc00b"}]))
    assert api.ask(script.ask, model="chat").last("ai_answer_end")["analysis"] == "a😀 \ufffdb"
