import copy
import json

import pytest

from app.llm.property_names import aliases_in, arguments_with, real_names_in
from app.llm.provider_rules import known_for
from tests.llm.helpers import TOOLS, assistant, payload_of, profile_of, request_of, result, tool, user
from tests.support.histories import request_faults

SCHEMA_FORMAT = {"type": "json_schema", "json_schema": {"schema": {"type": "object", "required": ["cause"]}}}


def replay(*provider_ids, origin="direct:openai/scripted", **message):
    return {"origin": origin, "message": message, "calls": [{"id": call_id} for call_id in provider_ids]}


def sent_ids(*messages):
    payload = payload_of(request_of(user("Why?"), *messages))
    assert not list(request_faults(payload))
    return [message["tool_call_id"] for message in payload["messages"] if message["role"] == "tool"]


def test_the_provider_gets_its_own_ids_back_unless_they_are_missing_or_reused():
    signed = "call_0__thought__c2ln/+==" * 10
    first = [assistant("a", "b", "c", replay=replay("call_0", None, signed)), result("a"), result("b"), result("c")]
    second = [assistant("d", replay=replay("call_0")), result("d")]
    assert sent_ids(*first, *second) == ["call_0", "b", signed, "d"]


def test_an_imported_history_gets_legal_and_distinct_ids_and_names():
    odd = "functions.read:0" * 5
    step = [assistant("a", odd, name="no such.tool"), result("a"), result(odd)]
    ids = sent_ids(*step, *step)
    assert ids[0] == "a"
    assert all(len(call_id) <= 40 and call_id.isidentifier() for call_id in ids)
    assert payload_of(request_of(*step))["messages"][1]["tool_calls"][0]["function"]["name"] == "no_such_tool"


def test_another_model_gets_none_of_a_providers_state():
    state = replay("toolu_1", origin="litellm:anthropic/claude", thinking_blocks=[{"signature": "sealed"}])
    sent = str(payload_of(request_of(user("Why?"), assistant("a", replay=state), result("a"))))
    assert "sealed" not in sent
    assert "toolu_1" not in sent


def test_no_message_is_sent_empty():
    assert sent_ids(assistant(content=" "), user("Well?"), assistant("a"), result("a", "")) == ["a"]


def test_a_history_of_calls_always_has_tools_beside_it():
    payload = payload_of(request_of(user("Why?"), assistant("a"), result("a"), tools=[]))
    assert not list(request_faults(payload))
    assert payload["tool_choice"] == "none"


def test_without_tools_no_tool_option_is_sent():
    request = request_of(user("Why?"), tools=[], tool_choice="none", parallel_tool_calls=False)
    payload = payload_of(request, profile_of(settings={"parallel_tool_calls": True}))
    assert not {"tools", "tool_choice", "parallel_tool_calls"} & payload.keys()


def test_settings_pass_through_and_null_removes_a_default():
    profile = profile_of(api_base="http://127.0.0.1:1", temperature=0, settings={"top_k": 5, "stream_options": None})
    payload = payload_of(request_of(user("Why?"), tool_choice="required", parallel_tool_calls=False), profile)
    del payload["messages"], payload["tools"]
    expected = {"stream": True, "temperature": 0, "top_k": 5, "tool_choice": "required", "parallel_tool_calls": False}
    assert payload == expected


def test_only_a_schema_that_is_strict_as_it_stands_is_marked():
    optional = tool("optional", key={"type": "string"})
    optional["function"]["parameters"]["required"] = []
    tools = [
        tool("plain", keys={"type": "array", "items": {"type": "string"}}),
        optional,
        tool("free", key={"type": "object"}),
    ]
    request = request_of(user("Why?"), tools=tools)
    marked = payload_of(request, profile_of(known={"supports_response_schema": True}))["tools"]
    assert [item["function"].get("strict") for item in marked] == [True, None, None]
    assert payload_of(request)["tools"] == tools


def test_a_response_format_is_sent_or_else_asked_for_in_words():
    request = request_of(user("Why?"), response_format=SCHEMA_FORMAT)
    native, in_words = payload_of(request), payload_of(request, profile_of(structured_output=False))
    assert native["response_format"]["json_schema"] == {"name": "answer", **SCHEMA_FORMAT["json_schema"]}
    assert "response_format" not in in_words
    assert '"required":["cause"]' in in_words["messages"][0]["content"]
    assert in_words["tools"] == TOOLS


@pytest.mark.parametrize(
    ("choice", "words"), [("none", "Call no tool"), ({"function": {"name": "read"}}, "Begin by calling read")]
)
def test_a_refused_tool_choice_is_asked_for_in_words(choice, words):
    payload = payload_of(request_of(user("Why?"), tool_choice=choice), without={"tool_choice"})
    assert "tool_choice" not in payload
    assert words in payload["messages"][0]["content"]


def test_each_request_begins_with_the_one_before_it():
    steps = [user("Why?")]
    for call_id in "abc":
        before = payload_of(request_of(*steps))["messages"]
        steps += [assistant(call_id, replay=replay("reused", reasoning_content="hm")), result(call_id)]
        assert payload_of(request_of(*steps))["messages"][: len(before)] == before


def test_the_ending_of_the_system_prompt_is_outside_what_conversations_share():
    request = request_of(user("Why?"), system_ending="It is noon.")
    assert payload_of(request)["messages"][0]["content"] == "Investigate.\n\nIt is noon."
    assert payload_of(request, profile_of("anthropic/claude-sonnet-5-5"))["messages"][0]["content"] == [
        {"type": "text", "text": "Investigate.", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "It is noon."},
    ]


def test_cache_markers_go_on_the_system_prompt_and_the_last_part_of_a_copy():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 1_000_000}}
    question = user([{"type": "text", "text": "What is this?"}, image])
    stored = copy.deepcopy(question.body)
    system, sent = payload_of(request_of(question), profile_of("anthropic/claude-sonnet-5-5"))["messages"]
    assert ["cache_control" in part for part in system["content"] + sent["content"]] == [True, False, True]
    assert question.body == stored
    assert question.tokens < 2_000


def test_strict_order_joins_questions_and_puts_a_reply_after_results():
    steps = [assistant(content="Hello."), user("Notes."), user("Why?"), assistant("a"), result("a"), user("And?")]
    payload = payload_of(request_of(*steps), without=known_for("openai/mistralai/Devstral-Small"))
    roles = [message["role"] for message in payload["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "tool", "assistant", "user"]
    assert payload["messages"][3]["content"] == "Notes.\n\nWhy?"
    assert len(payload["messages"][5]["tool_call_id"]) == 9
    assert not list(request_faults(payload))


def test_odd_property_names_have_distinct_aliases_at_any_depth_that_lead_back():
    text = {"type": "string"}
    odd = tool("odd", **{"a[]": text, "a_": text, "x" * 65: {"type": "object", "properties": {"a{}": text}}})
    arguments = {"a[]": "1", "a_": "2", "x" * 65: {"a{}": "3"}}
    request = request_of(user("Why?"), assistant("a", name="odd", arguments=arguments), result("a"), tools=[odd])
    payload = payload_of(request, without=known_for("bedrock/us.anthropic.claude-sonnet-5-5"))
    schema = payload["tools"][0]["function"]["parameters"]
    sent = json.loads(payload["messages"][2]["tool_calls"][0]["function"]["arguments"])
    assert list(sent) == list(schema["properties"]) == schema["required"]
    assert not aliases_in({"parameters": schema})
    assert arguments_with(sent, real_names_in(odd["function"])) == arguments


def test_store_is_given_up_only_for_a_gateways_chat_api():
    def store(**config):
        profile = profile_of("openai/gpt-4.1", {"mode": "chat"}, **config)
        return payload_of(request_of(user("Why?")), profile, without={"store"}).get("store")

    base = "http://127.0.0.1:1"
    assert (store(), store(api_base=base, transport="responses"), store(api_base=base)) == (False, False, None)
