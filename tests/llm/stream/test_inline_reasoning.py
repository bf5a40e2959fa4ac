from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.llm.helpers import Heard, assemble, assistant, payload_of, request_of, user

TEXTS = [
    ("<think>Hm, a < b.</think>\n\nThe pool.", "Hm, a < b.", "The pool."),
    ("[THINK]Hm.[/THINK]The pool.", "Hm.", "The pool."),
    ("<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>So.", "Hm.", "So."),
    ("<think></think>The pool.", "", "The pool."),
    ("<think>Hm, and then </thi", "Hm, and then </thi", ""),
    ("Hm.\n</think>\n\nThe pool.", "Hm.\n", "The pool."),
    ("Hm.</think>The pool.", "Hm.", "The pool."),
]
TEXTS += [
    (plain, "", plain)
    for plain in (
        " <b>The pool.</b>",
        "<thin",
        "It logs <think>x</think> too.",
        "It logs `</think>`, or </think> alone.",
        "It logs:\n```\n</think>\n```",
        '{"log": "a</think>b"}',
    )
]


@pytest.mark.parametrize(("text", "reasoning", "content"), TEXTS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(cuts=st.sets(st.integers(1, 90)))
def test_reasoning_leaves_the_content_wherever_the_chunks_split_and_goes_back_as_written(
    text, reasoning, content, cuts
):
    heard = Heard()
    reply = assemble(*({"content": text[a:b]} for a, b in pairwise([0, *sorted(cuts), None])), listener=heard)
    assert (reply.reasoning, reply.content) == (reasoning, content)
    standing = heard[heard.index("restart") + 1 :] if "restart" in heard else heard
    assert "".join(piece for kind, piece in standing if kind == "content") == content
    request = request_of(user("Why?"), assistant(content=reply.content, replay=reply.replay), user("And?"))
    assert payload_of(request)["messages"][2] == {"role": "assistant", "content": text}
