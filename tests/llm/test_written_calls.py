import pytest

from app.llm.written_calls import is_written_call

CALL = '{"name": "read", "arguments": {"key": "k"}}'


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"[{CALL}, {CALL}]",
        f"{CALL}\n{CALL}",
        f"```json\n{CALL}\n```",
        f"Let me look.\n\n{CALL}",
        '{"type": "function", "name": "read", "parameters": {}}',
        f'{{"tool_calls": [{{"type": "function", "function": {CALL}}}]}}',
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"Let me look. <tool_call>{CALL}</tool_call>",
        f"<tool_call>{CALL}</tool_call>\nI will wait for the result.",
        '<tool_call>\n{"name": "invented", "argu',
        "<function=read>\n<parameter=key>k</parameter>\n</function>",
        '<minimax:tool_call><invoke name="read"></invoke></minimax:tool_call>',
        '[TOOL_CALLS]read[ARGS]{"key": "k"}',
        f"<|python_tag|>{CALL}",
        "<\uff5ctool\u2581calls\u2581begin\uff5c>read",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0",
        '<|start|>assistant<|channel|>commentary to=functions.read<|message|>{"key": "k"}',
        '[read(key="k")]',
        '```tool_code\nprint(default_api.read(key="k"))\n```',
    ],
)
def test_a_call_in_any_familys_markup_is_noticed(text):
    assert is_written_call(text, ["read"])


@pytest.mark.parametrize(
    "text",
    [
        "The pool is exhausted.",
        f"The log has the line <tool_call>{CALL}</tool_call>, which I did not follow.",
        f"The log has this:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"The log has `{CALL}`",
        f"The log has:\n> <tool_call>{CALL}</tool_call>",
        '{"name": "checkout", "arguments": ["--port", "80"]}',
        '{"name": "read", "cause": "the disk", "input": "none"}',
        '{"name": ["read"], "arguments": {}}',
        "read() fails with EIO (see the log)",
        "[" * 100_000 + "]",
    ],
    ids=lambda text: text[:60],
)
def test_an_answer_may_quote_a_call_or_be_json(text):
    assert not is_written_call(text, ["read"])
