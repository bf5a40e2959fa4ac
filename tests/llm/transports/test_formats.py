"""What each wire format sends and reads, beyond the investigation that `test_wire_formats.py` plays."""

import pytest

from app.llm.faults import Fault
from app.llm.stream.assembler import Assembler
from app.llm.transports.formats.anthropic import Anthropic
from app.llm.transports.formats.gemini import Gemini
from app.llm.transports.formats.responses import Responses
from tests.llm.helpers import Heard, assistant, payload_of, profile_of, request_of, result, tool, user
from tests.llm.transports.wires.gemini import CALL_SIGNATURE, TEXT_SIGNATURE, UNSIGNED

MODELS = {
    Anthropic: "anthropic/claude-sonnet-5-5",
    Gemini: "gemini/gemini-3.8-flash",
    Responses: "openai/responses/gpt-5.5",
}
QUESTION = user("Why?")


def wire_of(kind, known=None, **config):
    return kind(profile_of(MODELS[kind], known, api_key="key", **config))


def body_of(kind, request, without=(), **config):
    wire = wire_of(kind, **config)
    return wire.body(payload_of(request, wire.profile, without))


def reply_of(kind, *events):
    wire = wire_of(kind)
    assembler = Assembler(wire.profile, request_of(QUESTION), Heard())
    for event in events:
        assembler.feed(wire.chunk(event) or {})
    return assembler.finish(voids_earlier=False)


def after_a_call(replay):
    return request_of(QUESTION, assistant("a", "b", content="Looking.", replay=replay), result("a"), result("b"))


@pytest.mark.parametrize(
    ("kind", "base", "url"),
    [
        (Anthropic, None, "https://api.anthropic.com/v1/messages"),
        *((Anthropic, f"http://gate/a{end}", "http://gate/a/v1/messages") for end in ("", "/v1/", "/v1/messages")),
        (Gemini, "http://gate/v1?t=1", "http://gate/v1/models/gemini-3.8-flash:streamGenerateContent?t=1&alt=sse"),
        (Responses, "http://gate/v1/responses", "http://gate/v1/responses"),
    ],
)
def test_an_api_base_may_end_with_the_route(kind, base, url, monkeypatch):
    for variable in ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    assert str(wire_of(kind, api_base=base).url()) == url


# The replays in the next three tests are as version 0.1.0 stored them, through LiteLLM.


def test_anthropic_resumes_a_released_history():
    blocks = [{"type": "thinking", "signature": "s==", "thinking": "Hm."}, {"type": "redacted_thinking", "data": "d=="}]
    calls = [{"id": "toolu_01read"}, {"id": "toolu_01write"}]
    replay = {"origin": "litellm:anthropic/claude-sonnet-5-5", "message": {"thinking_blocks": blocks}, "calls": calls}
    _, asked, answered = body_of(Anthropic, after_a_call(replay))["messages"]
    assert asked["content"][:3] == [*blocks, {"type": "text", "text": "Looking."}]
    assert [block["tool_use_id"] for block in answered["content"]] == ["toolu_01read", "toolu_01write"]
    assert "cache_control" in answered["content"][1]
    assert answered["content"][1]["content"] == [{"type": "text", "text": "fine"}]


def test_gemini_resumes_a_released_history():
    signed = {
        "id": f"call_d6__thought__{CALL_SIGNATURE}",
        "provider_specific_fields": {"thought_signature": CALL_SIGNATURE},
    }
    message = {"provider_specific_fields": {"thought_signatures": [CALL_SIGNATURE]}, "reasoning_content": "Hm."}
    replay = {"origin": "litellm:gemini/gemini-3.8-flash", "message": message, "calls": [signed, {"id": "call_c5"}]}
    _, asked, answered = body_of(Gemini, after_a_call(replay))["contents"]
    assert [part.get("thoughtSignature") for part in asked["parts"]] == [None, CALL_SIGNATURE, None]
    assert [part["functionResponse"]["id"] for part in answered["parts"]] == ["call_d6", "call_c5"]


def test_responses_resumes_a_released_history():
    item = {"id": "rs_1", "type": "reasoning", "encrypted_content": "gAAAA==", "summary": []}
    message = {"reasoning_items": [item, {"id": "rs_2", "type": "reasoning", "summary": []}]}
    replay = {"origin": "responses:openai/gpt-5.5", "message": message, "calls": [{"id": "call_1"}, {"id": "call_2"}]}
    items = body_of(Responses, after_a_call(replay))["input"][2:]
    assert items[:2] == [item, {"type": "message", "role": "assistant", "content": "Looking."}]
    assert [item["call_id"] for item in items[2:]] == ["call_1", "call_2"] * 2


def test_gemini_gets_the_documented_stand_in_for_calls_that_it_did_not_sign():
    parts = body_of(Gemini, after_a_call(None))["contents"][1]["parts"]
    assert [part.get("thoughtSignature") for part in parts] == [None, UNSIGNED, None]


def test_gemini_keeps_equal_calls_apart_and_a_signature_on_the_text_before_them():
    call = {"functionCall": {"name": "read", "args": {"key": "k"}}}
    parts = [
        {"text": "Looking.", "thoughtSignature": TEXT_SIGNATURE},
        call | {"thoughtSignature": CALL_SIGNATURE},
        call,
    ]
    reply = reply_of(Gemini, {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})
    assert ([call.arguments for call in reply.calls], reply.finish_reason) == ([{"key": "k"}] * 2, "tool_calls")
    sent = body_of(Gemini, after_a_call(reply.replay))["contents"][1]["parts"]
    assert [part.get("thoughtSignature") for part in sent] == [TEXT_SIGNATURE, CALL_SIGNATURE, None]


def test_responses_reads_items_that_come_only_whole_and_gets_back_their_phase():
    message = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Looking."}]}
    calls = [{"type": "function_call", "call_id": name, "name": "read", "arguments": '{"key": "k"}'} for name in "xy"]
    done = [
        {"type": "response.output_item.done", "output_index": n, "item": i} for n, i in enumerate([message, *calls])
    ]
    reply = reply_of(Responses, *done, {"type": "response.completed", "response": {}})
    assert (reply.content, [call.arguments for call in reply.calls]) == ("Looking.", [{"key": "k"}] * 2)
    assert body_of(Responses, after_a_call(reply.replay))["input"][2]["phase"] == "commentary"


def test_images_go_inline_or_by_their_address():
    urls = ["data:image/png;base64,AAAA", "https://grafana.test/panel.png?w=1"]
    request = request_of(user([{"type": "image_url", "image_url": {"url": url}} for url in urls]))
    assert [block["source"] for block in body_of(Anthropic, request)["messages"][0]["content"]] == [
        {"type": "base64", "media_type": "image/png", "data": "AAAA"},
        {"type": "url", "url": urls[1]},
    ]
    assert body_of(Gemini, request)["contents"][0]["parts"] == [
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
        {"fileData": {"mimeType": "image/png", "fileUri": urls[1]}},
    ]
    assert [part["image_url"] for part in body_of(Responses, request)["input"][1]["content"]] == urls


def test_a_named_tool_is_forced():
    choice = {"type": "function", "function": {"name": "read"}}
    request = request_of(QUESTION, tool_choice=choice, parallel_tool_calls=False)
    forced = {"type": "tool", "name": "read", "disable_parallel_tool_use": True}
    assert body_of(Anthropic, request)["tool_choice"] == forced
    assert body_of(Gemini, request)["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"] == ["read"]
    assert body_of(Responses, request)["tool_choice"] == {"type": "function", "name": "read"}


def test_a_response_format_has_each_apis_shape_and_claude_gets_an_open_one_in_words():
    closed = tool("any", cause={"type": "string"})["function"]["parameters"]

    def body(kind, schema):
        wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
        return body_of(kind, request_of(QUESTION, response_format=wanted), structured_output=True)

    assert body(Anthropic, closed)["output_config"] == {"format": {"type": "json_schema", "schema": closed}}
    assert body(Gemini, closed)["generationConfig"]["responseJsonSchema"] == closed
    assert body(Responses, closed)["text"]["format"].items() >= {"name": "answer", "schema": closed}.items()
    in_words = body(Anthropic, {"type": "object"})
    assert "output_config" not in in_words
    assert "JSON Schema" in in_words["system"][0]["text"]


def test_claude_is_shown_the_properties_of_alternatives_at_the_top_of_a_schema():
    either = tool("either")
    either["function"]["parameters"] = {"oneOf": [{"properties": {name: {"type": "string"}}} for name in "ab"]}
    schema = body_of(Anthropic, request_of(QUESTION, tools=[either]))["tools"][0]["input_schema"]
    assert schema == {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}}


ADAPTIVE = {"supports_adaptive_thinking": True, "supports_output_config": True}


@pytest.mark.parametrize(
    ("kind", "known", "settings", "fields"),
    [
        (Anthropic, {}, {"temperature": 0, "stop": "END"}, {"temperature": 0, "stop_sequences": ["END"]}),
        (Anthropic, ADAPTIVE, {"reasoning_effort": "max"}, {"output_config": {"effort": "max"}}),
        (
            Anthropic,
            {"mode": "chat"},
            {"reasoning_effort": "low"},
            {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        ),
        (Anthropic, {}, {"extra_body": {"service_tier": "auto"}}, {"service_tier": "auto"}),
        (
            Gemini,
            {},
            {"seed": 1, "reasoning_effort": "low", "extra_body": {"generationConfig": {"topK": 2}}},
            {
                "generationConfig": {
                    "seed": 1,
                    "topK": 2,
                    "thinkingConfig": {"thinkingLevel": "low", "includeThoughts": True},
                }
            },
        ),
        (Responses, {}, {"reasoning_effort": "high", "store": True}, {"reasoning": {"effort": "high"}, "store": True}),
    ],
)
def test_settings_get_the_apis_own_names(kind, known, settings, fields):
    assert body_of(kind, request_of(QUESTION), known=known, settings=settings).items() >= fields.items()


@pytest.mark.parametrize(
    ("kind", "event", "reason", "transient"),
    [
        (Anthropic, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}, "Busy", True),
        (Anthropic, {"type": "message_delta", "delta": {"stop_reason": "refusal"}}, "refusal", False),
        (Anthropic, {"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}, "pause_turn", True),
        (Gemini, {"error": {"code": 503, "message": "Busy"}}, "Busy", True),
        (Gemini, {"promptFeedback": {"blockReason": "SAFETY"}}, "blocked", False),
        (Gemini, {"candidates": [{"finishReason": "RECITATION"}]}, "RECITATION", False),
        (Gemini, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "MALFORMED", True),
        (Responses, {"type": "error", "code": "server_error", "message": "Busy"}, "Busy", True),
        (Responses, {"type": "response.failed", "response": {"error": {"message": "Busy"}}}, "Busy", True),
        (Responses, {"type": "response.incomplete", "response": {}}, "incomplete", True),
        (Responses, {"type": "response.refusal.delta", "delta": "No."}, "refused: No.", False),
    ],
)
def test_a_reply_that_was_stopped_is_a_fault_with_the_reason(kind, event, reason, transient):
    with pytest.raises(Fault, match=reason) as caught:
        reply_of(kind, event)
    assert caught.value.transient is transient


@pytest.mark.parametrize(
    ("kind", "event"),
    [
        (Anthropic, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}),
        (Anthropic, {"type": "message_delta", "delta": {"stop_reason": "model_context_window_exceeded"}}),
        (Gemini, {"candidates": [{"finishReason": "MAX_TOKENS"}]}),
        (
            Responses,
            {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}},
        ),
    ],
)
def test_each_formats_output_limit_is_length(kind, event):
    assert reply_of(kind, event).finish_reason == "length"
