import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.llm.context.result_budget import result_chars, share_room
from app.llm.context.tokens import text_tokens
from tests.llm.helpers import Summariser

LOG = "first line\n" + "2026-01-01 INFO served in 12 ms\n" * 12_000 + "FATAL last line"


@pytest.mark.parametrize(("window", "most"), [(16_000, 2_400), (1_000_000, 25_000)])
def test_a_long_result_keeps_its_head_and_tail_and_says_how_to_read_on(window, most):
    (shown,) = share_room(Summariser(window), [("call_7", LOG)])
    head, offset, tail = re.split(r'\n\[.*read_result\(tool_call_id="call_7", offset=(\d+)\).*\]\n', shown)
    assert head == LOG[: int(offset)]
    assert head.startswith("first line")
    assert tail.endswith("FATAL last line")
    assert 0.9 * most < text_tokens(shown) <= most


def test_results_that_only_overflow_together_share_the_room():
    texts = ["small", *[LOG[:4_000]] * 6]
    assert share_room(Summariser(), [("a", texts[1])]) == [texts[1]]
    small, *large = share_room(Summariser(), [("a", text) for text in texts])
    assert small == "small"
    assert len(set(large)) == 1
    assert "truncated" in large[0]
    assert sum(map(text_tokens, large)) <= 6_000


@pytest.mark.parametrize("window", [4_000, 128_000])
def test_a_page_is_never_cut(window):
    page = "😀" * result_chars(Summariser(window))
    assert share_room(Summariser(window), [("a", page)]) == [page]


@given(st.lists(st.tuples(st.sampled_from(["a", "7", "😀", "é\n"]), st.integers(0, 20_000)), max_size=4))
def test_a_text_of_uneven_density_is_cut_to_its_limit(runs):
    (shown,) = share_room(Summariser(), [("a", "".join(unit * count for unit, count in runs))])
    assert text_tokens(shown) <= 2_400
