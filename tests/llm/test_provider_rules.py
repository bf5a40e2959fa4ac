"""Providers that each have a rule of their own, over the `direct` transport and over LiteLLM."""

import json
import re
from itertools import pairwise

import pytest
from aiohttp import web

from app.demo.loopback import serve_in_thread
from tests.llm.transports.wires.wire import sse

TRANSPORTS = ("direct", "litellm")
# LiteLLM reads these providers' streams itself, and OpenAI's through OpenAI's library.
OWN_HANDLERS = ("mistral", "deepseek", "groq", "hosted_vllm", "openrouter")
every_transport = pytest.mark.parametrize("transport", TRANSPORTS)


def stream(delta, finish="stop", **choice):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": finish, **choice}]
    text = "".join(sse(head | {"choices": [{"index": 0, **item}]}) for item in choices)
    return web.Response(text=f"{text}data: [DONE]\n\n", content_type="text/event-stream")


def refusal(status, message, **members):
    return web.json_response({"error": {"message": message, **members}}, status=status)


class Server:
    """Refuses what `rule` objects to. Otherwise it calls `tool` once, and then answers."""

    def will(self, rule, tool="missing", arguments=None):
        self.rule, self.tool, self.arguments, self.bodies = rule, tool, arguments or (lambda body: {}), []

    async def answer(self, request):
        self.bodies.append(body := await request.json())
        if (objection := self.rule(body)) is not None:
            return objection
        if any(message["role"] == "tool" for message in body["messages"]):
            return stream({"content": "Fine."})
        function = {"name": self.tool, "arguments": json.dumps(self.arguments(body))}
        return stream(
            {"tool_calls": [{"index": 0, "id": "call_of_some_length", "type": "function", "function": function}]}
        )


@pytest.fixture(scope="module")
def server():
    return Server()


def said(body, role="assistant"):
    return [message for message in body["messages"] if message["role"] == role]


def calls(body):
    return [call for message in said(body) for call in message.get("tool_calls") or ()]


# What a request must satisfy, and the provider's words if it does not.
RULES = {
    "order": (
        lambda body: ("tool", "user") not in pairwise(message["role"] for message in body["messages"]),
        (400, "Unexpected role 'user' after role 'tool'"),
    ),
    "system": (lambda body: not said(body, "system"), (500, "System role not supported")),
    "ids": (
        lambda body: all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for call in calls(body)),
        (400, "Tool call id was call_of_some_length but must be a-z, A-Z, 0-9, with a length of 9."),
    ),
    "reasoning": (
        lambda body: all(message.get("reasoning_content") for message in said(body)),
        (400, "The `reasoning_content` in the thinking mode must be passed back to the API."),
    ),
    "signature": (
        lambda body: all("extra_content" in call for call in calls(body)),
        (400, "Function call is missing a thought_signature in functionCall parts."),
    ),
    "limit": (
        lambda body: "max_tokens" not in body,
        (
            400,
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        ),
    ),
}


@pytest.fixture(scope="module")
def api(launch_for_module, server):
    app = web.Application()
    app.router.add_post("/{path:.*}", server.answer)
    with serve_in_thread(app) as url:
        shared = {"api_base": f"{url}/v1", "api_key": "key-0123456789", "max_retries": 1}
        # A model remembers its provider's rules, so each rule has models of its own.
        models = {
            f"{name}-{transport}": {"model": "openai/house", "transport": transport, "max_output_tokens": 999}
            for name in (*RULES, "names", "plain")
            for transport in TRANSPORTS
        }
        models |= {f"gpt-{transport}": {"model": "openai/gpt-4.1", "transport": transport} for transport in TRANSPORTS}
        models |= {name: {"model": f"{name}/house"} for name in OWN_HANDLERS}
        models["azure"] = {"model": "azure/gpt-5.6"}
        yield launch_for_module(models={name: shared | model for name, model in models.items()}).api


def answer_of(api, model, **options):
    return api.ask("Why?", model=model, **options).last("ai_answer_end")["analysis"]


@every_transport
@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_learnt_from_one_refusal_and_then_kept(api, server, name, transport):
    holds, words = RULES[name]
    server.will(lambda body: None if holds(body) else refusal(*words))
    assert [answer_of(api, f"{name}-{transport}", max_steps=2) for _ in range(2)] == ["Fine."] * 2
    assert len(server.bodies) == 5


@every_transport
def test_a_refused_property_name_has_an_alias_that_only_the_model_sees(api, server, transport):
    def names(body):
        (schema,) = (tool["function"]["parameters"] for tool in body["tools"] if tool["function"]["name"] == "series")
        return schema["required"]

    server.will(
        lambda body: refusal(400, "Property keys should match pattern") if "match[]" in json.dumps(body) else None,
        "series",
        lambda body: dict.fromkeys(names(body), "up"),
    )
    schema = {"type": "object", "properties": {"match[]": {"type": "string"}}, "required": ["match[]"]}
    tools = [{"type": "function", "function": {"name": "series", "parameters": schema}}]
    events = api.ask("Why?", model=f"names-{transport}", client_tools=tools)
    assert '"match[]": "up"' in json.dumps(events[-1].data)


@every_transport
@pytest.mark.parametrize(
    "ending",
    [{"finish": reason} for reason in ("error", "abort", "insufficient_system_resource")]
    + [{"native_finish_reason": "MALFORMED_FUNCTION_CALL"}],
    ids=str,
)
def test_an_interrupted_reply_is_asked_for_again(api, server, transport, ending):
    server.will(
        lambda _: (
            stream({"content": "The cause is"}, **ending) if len(server.bodies) == 1 else stream({"content": "Fine."})
        )
    )
    assert answer_of(api, f"plain-{transport}") == "Fine."


@pytest.mark.parametrize("model", OWN_HANDLERS)
def test_litellm_hides_no_providers_interruption(api, server, model):
    server.will(
        lambda _: stream({"content": "Cut"}, "abort") if len(server.bodies) == 1 else stream({"content": "Fine."})
    )
    assert answer_of(api, model) == "Fine."


@every_transport
def test_the_cause_behind_a_gateways_error_is_read_and_shown(api, server, transport):
    raw = json.dumps({"error": {"message": "prompt is too long: 215000 tokens"}})
    server.will(lambda _: refusal(400, "Provider returned error", code=400, metadata={"raw": raw}))
    error = api.ask("Why?", model=f"plain-{transport}").last("error")
    assert error["code"] == "context_overflow"
    assert "215000 tokens" in error["msg"]


@every_transport
def test_a_delay_in_the_body_counts_as_retry_after(api, server, transport):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "900s"}]
    server.will(lambda _: refusal(429, "Quota exceeded.", details=details))
    assert "asks to wait 900 s" in api.ask("Why?", model=f"plain-{transport}").last("error")["msg"]
    assert len(server.bodies) == 1


@every_transport
def test_openai_stores_nothing_and_a_low_rate_limit_lowers_the_output_limit(api, server, transport):
    too_large = "Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Requested 33000."
    server.will(
        lambda body: refusal(429, too_large) if body["max_completion_tokens"] > 29_000 else stream({"content": "Fine."})
    )
    assert answer_of(api, f"gpt-{transport}") == "Fine."
    assert [(body["max_completion_tokens"], body["store"]) for body in server.bodies] == [
        (32_000, False),
        (4_096, False),
    ]


def test_azure_is_asked_by_the_responses_api_to_store_nothing(api, server):
    server.will(lambda _: refusal(401, "Enough"))
    api.ask("Why?", model="azure").last("error")
    body = server.bodies[0]
    assert ("input" in body, body["store"], body["include"]) == (True, False, ["reasoning.encrypted_content"])


WRITTEN = json.dumps({"name": "read", "arguments": {"key": "k"}})


@every_transport
def test_a_call_written_as_text_is_asked_for_again_and_then_fails_with_the_cause(api, server, transport):
    server.will(lambda _: stream({"content": WRITTEN if len(server.bodies) == 1 else "Fine."}))
    assert answer_of(api, f"plain-{transport}") == "Fine."
    server.will(lambda _: stream({"content": f"<tool_call>{WRITTEN}</tool_call>"}))
    events = api.ask("Why?", model=f"plain-{transport}")
    assert "writes its tool calls as text" in events.last("error")["msg"]
    assert (len(server.bodies), events.all("start_tool_calling")) == (3, [])


def test_an_answer_may_look_like_a_call_if_its_schema_asks_for_that(api, server):
    server.will(lambda _: stream({"content": WRITTEN}))
    wanted = {"type": "json_schema", "json_schema": {"schema": {"required": ["name", "arguments"]}}}
    assert answer_of(api, "plain-direct", response_format=wanted) == WRITTEN


@every_transport
@pytest.mark.parametrize(("cuts", "analysis", "reason"), [(1, " 1 2", "stop"), (9, " 1 2 3", "length")])
def test_a_cut_answer_is_continued_or_marked_on_the_turn(api, server, transport, cuts, analysis, reason):
    server.will(
        lambda _: stream({"content": f" {len(server.bodies)}"}, "length" if len(server.bodies) <= cuts else "stop")
    )
    turn = api.turn(api.ask("Why?", model=f"plain-{transport}").last("ai_answer_end")["turn_id"])
    assert (turn["analysis"], turn["finish_reason"]) == (analysis, reason)
