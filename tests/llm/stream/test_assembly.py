import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.llm.faults import Fault
from app.llm.model import Usage
from app.llm.stream.arguments import MOST_ARGUMENT_CHARS, MOST_ARGUMENT_DEPTH
from app.llm.stream.assembler import MOST_TEXT_CHARS
from app.llm.stream.calls import MOST_CALLS
from tests.llm.helpers import Heard, assemble, profile_of

A, B = '{"key": "a"}', '{"key": "b"}'


def piece(arguments=None, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def called(reply):
    return [(call.name, call.arguments) for call in reply.calls]


TWO_READS = {
    "no ids": [piece(A, "read", index=0), piece(B, "read", index=1)],
    "one index": [piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="y")],
    "no index": [piece(A[:5], "read", id="x"), piece(A[5:]), piece(B, "read", id="y")],
    "neither": [piece(A, "read"), piece("", "read"), piece(B[:3]), piece(B[3:])],
    "one id": [piece(A, "read", index=0, id="x"), piece("", "read", index=1, id="x"), piece(B, index=1)],
    "one id and one index": [piece(A, "read", index=0, id="x"), piece(B, "read", index=0, id="x")],
    "objects": [piece({"key": "a"}, "read", index=0), piece({"key": "b"}, "read", index=1)],
    "interleaved": [
        piece(A[:5], "read", index=3, id="x"),
        piece(B[:5], "read", index=-1, id="y"),
        piece(A[5:], index=3),
        piece(B[5:], index=-1),
    ],
    "the id beats the index": [
        piece(A[:5], "read", index=0, id="x"),
        piece(B, "read", index=1, id="y"),
        piece(A[5:], index=1, id="x"),
    ],
    "an index per fragment": [piece(A[:5], "read", index=0), piece(A[5:], index=1), piece(B, "read", index=2)],
    "an id per fragment": [piece("", "read", index=0, id="x"), piece(A, index=0, id="y"), piece(B, "read", id="z")],
    "heads repeated": [piece(A[:5], "read", id="x"), piece(A[5:], "read", id="x"), piece(B, "read", id="y")],
    "heads repeated with new ids": [
        piece(A[:5], "read", index=0, id="x"),
        piece(A[5:], "read", index=0, id="y"),
        piece(B, "read", index=1, id="z"),
    ],
    "a late id": [piece("", "read", index=0), piece(A, "read", index=0, id="x"), piece(B, "read", index=1)],
    "a late name": [piece(A, index=0, id="x"), piece("", "read", index=0), piece(B, "read", index=1)],
    "a split name": [piece("", "re", index=0), piece(A, "ad", index=0), piece(B, "read", index=1)],
    "a placeholder first": [piece("{}", "read", index=0), piece(A, index=0), piece(B, "read", index=1)],
    "sent again whole": [piece(A, "read", id="x"), piece(A, "read", id="x"), piece(B, "read", id="y")],
    "an empty fragment": [piece(A, "read", index=0), piece(B, "read", index=1), {"tool_calls": [{"index": 2}]}],
}


@pytest.mark.parametrize("shape", TWO_READS)
def test_irregular_fragments_give_the_same_calls(shape):
    assert called(assemble(*TWO_READS[shape])) == [("read", {"key": "a"}), ("read", {"key": "b"})]


def test_a_call_without_arguments_is_not_merged_with_the_next():
    reply = assemble(piece("", "read", index=0), piece(B, "write", index=0))
    assert called(reply) == [("read", {}), ("write", {"key": "b"})]


@given(st.lists(st.text(alphabet='{}" a😀\\'), min_size=1, max_size=3), st.booleans(), st.booleans(), st.integers(1, 9))
def test_calls_survive_any_split(keys, with_ids, with_indexes, size):
    deltas = []
    for index, key in enumerate(keys):
        text, place = json.dumps({"key": key}, ensure_ascii=False), {"index": index} if with_indexes else {}
        deltas.append(piece("", "read", **place, id=f"id{index}" if with_ids else None))
        deltas += [piece(text[start : start + size], **place) for start in range(0, len(text), size)]
    assert called(assemble(*deltas)) == [("read", {"key": key}) for key in keys]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("", {}),
        (" \n", {}),
        ("null", {}),
        (json.dumps(A), {"key": "a"}),
        (f"```json\n{A}\n```", {"key": "a"}),
        (f'{{"arguments": {A}}}', {"key": "a"}),
        (f'{{"name": "read", "parameters": {A}}}', {"key": "a"}),
        (f'{{"name": "write", "parameters": {A}}}', {"name": "write", "parameters": {"key": "a"}}),
        ('{"key": "a\\u0000"}', {"key": "a\0"}),
    ],
)
def test_arguments_are_normalised_where_their_meaning_is_certain(text, meaning):
    assert called(assemble(piece(text, "read"))) == [("read", meaning)]


@pytest.mark.parametrize(
    "text",
    [
        '{"key": "a',
        "{'key': 'a'}",
        A + B,
        f"[{A}]",
        "7",
        '{"key": "a", "key": "b"}',
        '{"key": NaN}',
        '{"key": 1e999}',
        '{"key": 123456789012345678901234567890}',
        '{"key": "\\ud800"}',
        '{"key": "\ud800"}',
        '{"key":' * (MOST_ARGUMENT_DEPTH + 1) + "1" + "}" * (MOST_ARGUMENT_DEPTH + 1),
        '{"key":' + "[" * 100_000 + "]" * 100_000 + "}",
        json.dumps({"key": "a" * MOST_ARGUMENT_CHARS}),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_other_arguments_are_not_guessed_at(text):
    (call,) = assemble(piece(text, "read")).calls
    assert (call.arguments, call.truncated) == (None, False)
    assert 0 < len(call.raw_arguments.encode()) <= MOST_ARGUMENT_CHARS


@pytest.mark.parametrize("cut_off", ['{"key": "pro', ""])
def test_only_the_call_that_the_output_limit_cut_is_truncated(cut_off):
    whole, cut = assemble(piece(A, "read", index=0), piece(cut_off, "write", index=1), finish="length").calls
    assert (whole.arguments, whole.truncated) == ({"key": "a"}, False)
    assert (cut.arguments, cut.truncated, cut.raw_arguments) == (None, True, cut_off)


def test_text_that_cannot_be_stored_is_mended_across_deltas():
    heard = Heard()
    texts = [{"content": "a\0\ud83d"}, {"reasoning_content": "\udc00"}, {"content": "\ude00"}, {"content": "\ud83d"}]
    calls = [piece('{"key": "\ud83d', "re\0ad", id="\ud800"), piece('\ude00"}')]
    reply = assemble(*texts, {"content": "b"}, *calls, listener=heard)
    assert heard == [("content", "a"), ("reasoning", "\ufffd"), ("content", "😀"), ("content", "\ufffdb")]
    assert called(reply) == [("read", {"key": "😀"})]
    assert reply.replay["calls"] == [{"id": "\ufffd"}]


def test_reasoning_details_are_joined_and_a_block_without_its_signature_is_dropped():
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "opaque"}
    reply = assemble(
        {"reasoning": "a", "reasoning_details": [text | {"text": "a"}]},
        {"reasoning": "b", "reasoning_details": [text | {"text": "b", "signature": "s"}, sealed]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "cut off"}]},
    )
    assert reply.reasoning == "ab"
    assert reply.replay["message"] == {"reasoning_details": [text | {"text": "ab", "signature": "s"}, sealed]}


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_plain_reasoning_goes_back_under_the_name_it_came_by(field):
    assert assemble({field: "hm"}, {field: "m"}).replay["message"] == {field: "hmm"}


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"in": value}
    return value


@pytest.mark.parametrize(
    ("deltas", "reason"),
    [
        ([{"content": "a" * (MOST_TEXT_CHARS // 2)}] * 3, "content is longer"),
        ([piece("a" * 1_000_000, "read", index=0)] * 20, "reply is longer"),
        ([piece(A, "read", index=index) for index in range(MOST_CALLS + 1)], "more than 1000 tool calls"),
        ([piece(A, "read", extra_content=nested(200))], "nests deeper"),
        ([piece(A, "read", extra_content={"many": [0] * 100_000})], "over 100000 values"),
        ([{"reasoning_details": [{"data": "a"}] * 10_001}], "more than 10000 blocks"),
        ([piece(nested(5_000), "read")], "not in the chat completions format"),
        ([{"tool_calls": "read"}], "not in the chat completions format"),
        ([{"reasoning_content": 7}], "not in the chat completions format"),
        ([{"refusal": "I cannot "}, {"refusal": "help."}], "refused: I cannot help."),
    ],
)
def test_a_reply_that_is_endless_malformed_or_refused_is_a_fault(deltas, reason):
    with pytest.raises(Fault, match=reason):
        assemble(*deltas)


def test_the_calls_of_a_reply_share_one_limit_on_their_values():
    many, commas = json.dumps({"key": [0] * 60_000}), json.dumps({"key": '",' * 100_000})
    texts = [many, many, json.dumps(many), commas, A]
    reply = assemble(*(piece(text, "read", id=f"c{place}") for place, text in enumerate(texts)))
    assert [call.arguments is not None for call in reply.calls] == [True, False, False, True, True]


def test_a_filtered_reply_is_not_an_answer():
    with pytest.raises(Fault, match="content filter"):
        assemble({"content": "The cause is"}, finish="content_filter")


USAGE = {"prompt_tokens": 1_000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}


def test_cached_tokens_have_their_own_price():
    profile = profile_of(prices={"input": 2, "output": 10, "cached_input": 0.5})
    assert assemble(usage=USAGE, profile=profile).usage == Usage(1_000, 100, 400, pytest.approx(0.0024))


def test_a_long_prompt_has_the_higher_price():
    known = {"input_cost_per_token": 1e-6, "input_cost_per_token_above_200k_tokens": 2e-6, "output_cost_per_token": 0}
    usages = [{"prompt_tokens": tokens} for tokens in (200_000, 300_000)]
    costs = [assemble(usage=usage, profile=profile_of(known=known)).usage.cost for usage in usages]
    assert costs == pytest.approx([0.2, 0.6])


def test_an_unknown_price_is_none_and_a_free_model_costs_zero():
    assert assemble(usage=USAGE).usage.cost is None
    assert assemble(usage=USAGE, profile=profile_of(prices={"input": 0, "output": 0})).usage.cost == 0


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": "many", "completion_tokens": -1}])
def test_usage_that_is_not_reported_is_estimated(usage):
    estimated = assemble({"content": "word " * 100}, usage=usage).usage
    assert estimated.prompt_tokens > 0
    assert 100 <= estimated.completion_tokens <= 200
