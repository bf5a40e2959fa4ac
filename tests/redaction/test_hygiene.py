import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.redaction.hygiene import CUT, clean, make_visible, shorten

any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\x00\x1b[]0;m\x07\r\n\\\udb40\udc41"))


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("\x1b[1;31mERROR\x1b[0m: no", "ERROR: no"),
        ("\x1b]0;a title\x07text", "text"),
        ("\x1b]8;;http://127.0.0.1/\x1b\\label\x1b]8;;\x1b\\", "label"),
        ("\x1b(Bplain\x1b[?25l", "plain"),
        ("\x1b]never ends\nnext line", "]never ends\nnext line"),
        ("a\x00b\x08c\x7f", "abc"),
        ("one\r\ntwo\rthree\n", "one\ntwo\nthree\n"),
        ("half \ud83d pair", "half \ufffd pair"),
        ("seen\U000e0068\U000e0069", "seen"),
        ("tab\tnaïve 日本語 👩‍💻 שלום", "tab\tnaïve 日本語 👩‍💻 שלום"),
    ],
)
def test_clean(raw, cleaned):
    assert clean(raw) == cleaned


@given(any_text)
def test_clean_text_is_valid_utf8_without_control_codes_and_stays_as_it_is(text):
    cleaned = clean(text)
    assert cleaned.encode().decode() == cleaned == clean(cleaned)
    assert {char for char in cleaned if unicodedata.category(char) == "Cc"} <= {"\n", "\t"}


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("rm \u202egpj.exe", r"rm \u202egpj.exe"),
        ("db\u200b-prod", r"db\u200b-prod"),
        ("a\xa0b\u3164c\u2028", r"a\u00a0b\u3164c\u2028"),
        ("ok\rrm -rf\x1b[2K", r"ok\u000drm -rf\u001b[2K"),
        ("x\U000e0041\ufe0f", r"x\U000e0041\ufe0f"),
        ("two\n\tlines, naïve 日本語", "two\n\tlines, naïve 日本語"),
    ],
)
def test_make_visible(raw, shown):
    assert make_visible(raw) == shown


@given(any_text)
def test_nothing_invisible_is_left(text):
    kinds = {unicodedata.category(char) for char in make_visible(text) if char not in " \n\t"}
    assert kinds.isdisjoint({"Cc", "Cf", "Cs", "Co", "Zs", "Zl", "Zp"})


@given(st.integers(0, 3_000), st.integers(0, 1_500))
def test_shorten_keeps_head_and_tail_within_the_limit_and_counts_the_rest(size, limit):
    text = "".join(chr(0x4E00 + index) for index in range(size))
    short = shorten(text, limit)
    assert len(short) <= limit
    if size <= limit:
        assert short == text
    elif limit > 50:
        head, tail = CUT.split(short)
        assert text.startswith(head) and text.endswith(tail) and abs(len(head) - len(tail)) <= 1
        assert f" {size - len(head) - len(tail):,} characters omitted" in short
