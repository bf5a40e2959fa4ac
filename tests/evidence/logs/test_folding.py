import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evidence.logs.entries import entries_of
from app.evidence.logs.excerpts import excerpt
from app.evidence.logs.folding import fold
from app.evidence.logs.kinds import kinds_of
from app.evidence.logs.wording import ERROR, FATAL, ROUTINE, WARNING, severity, words_of
from app.redaction.hygiene import CUT

NAMES = ["".join(letters) for letters in product("bcdfg", "aeiou", "klmnp", "xyz")]


def counts(lines):
    return [len(kind.entries) for kind in kinds_of(entries_of(lines))]


def test_each_kind_comes_once_with_the_severe_and_rare_first():
    lines = [f"10:{n // 60:02}:{n % 60:02} INFO served /orders/{n} in {n * 7}ms" for n in range(600)]
    lines[300:300] = [
        "10:05:00 INFO flag new-prices is on",
        "10:05:01 ERROR pool 1 empty",
        "10:05:02 ERROR pool 2 empty",
    ]
    heading, *kinds = fold(entries_of(lines), 5_000).text.splitlines()
    assert heading.startswith("[603 entries of 3 kinds, from 10:00:00 to 10:09:59.")
    assert kinds == [
        "[2x, last 10:05:02] 10:05:01 ERROR pool 1 empty",
        "[1x] 10:05:00 INFO flag new-prices is on",
        "[600x, last 10:09:59] 10:00:00 INFO served /orders/0 in 0ms",
    ]


@pytest.mark.parametrize(
    ("line", "usual", "odd"),
    [
        ('10.0.0.{n} - - "GET /cart HTTP/1.1" {} {n}', 200, 503),
        ('{{"path":"/cart","status":{},"bytes":{n}}}', 200, 404),
        ("job {n} ended with exit code {}", 0, 137),
        ("replica {n} is {}", "leading", "following"),
        ("{}0301 10:00:00.{n} 1 sync.go:1] synced", "I", "E"),
    ],
)
def test_the_one_line_with_another_outcome_is_its_own_kind(line, usual, odd):
    assert counts([line.format(odd if n == 150 else usual, n=n) for n in range(300)]) == [1, 299]


def test_names_without_digits_are_found_by_their_number_but_never_hide_a_failure():
    assert counts([f"user {one} opened file {other} today" for one, other in zip(NAMES, NAMES[::-1], strict=True)]) == [
        375
    ]
    assert counts([f"the job has {name} now" for name in [*NAMES, "failed"]]) == [1, 375]


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("level=info timeout=5s err=nil pkg=libgpg-error", ROUTINE),
        ("INFO login failed", WARNING),
        ("dial tcp: connection refused", WARNING),
        ('{"level":50,"msg":"no stock"}', ERROR),
        ("ValueError: bad price", ERROR),
        ("kernel: Out of memory: Killed process 1", FATAL),
    ],
)
def test_severity(line, level):
    assert severity(words_of(line)) == level


def test_a_deep_trace_keeps_both_ends_and_is_one_kind_whatever_its_depth():
    def trace(depth):
        frames = [f"\tat shop.{name}.run(A.java:1)" for name in ["Inner", *NAMES[:depth], "Outer"]]
        return ["10:00:00 ERROR failed", "java.io.IOException: closed", *frames, "Caused by: shop.Expired: token"]

    text = fold(entries_of(trace(40) + trace(50)), 5_000).text
    assert all(part in text for part in ("[2x", "Inner", "[... 36 lines ...]", "Outer", "shop.Expired: token"))


def test_variants_of_one_error_do_not_crowd_out_the_rest():
    words = "ERROR the upstream did not accept what was sent to it by the worker of this queue and gave code"
    lines = [*(f"{words} {code}" for code in range(200)), "switched to the standby", *["served"] * 500]
    folded = fold(entries_of(lines), 2_000)
    assert "switched to the standby" in folded.text and "[500x" in folded.text and len(folded.text) <= 2_000
    assert f"[Left out: {folded.left_out} kinds ({folded.left_out} error)" in folded.text


@given(st.lists(st.text("ab1 =\t", min_size=1).map("x{}".format), min_size=1), st.integers(0, 700))
def test_the_pages_count_every_entry_once(lines, room):
    entries, counted, skip = entries_of(lines), [], 0
    while True:
        folded = fold(entries, room, skip=skip)
        counted += re.findall(r"^\[(\d+)x", folded.text, re.MULTILINE)
        skip = len(counted)
        if not folded.left_out:
            break
    assert sum(map(int, counted)) == len(lines)


@pytest.mark.parametrize("piece", ["a", "a.", "1", "1:", " ", "(", "a/", "code=", "aError", "\tat x\n", "a(*"])
def test_a_huge_line_is_shown_short_and_marked(piece):
    text = fold(
        entries_of(["Traceback (most recent call last):", "  x" + piece * 300_000, piece * 300_000]), 9_000
    ).text
    assert len(text) < 9_000 and (CUT.search(text) or "lines ...]" in text)


def test_an_excerpt_names_the_severe_kinds_that_it_cut():
    entries = entries_of(["FATAL cannot bind", "hello", *(f"retry {n}" for n in range(298))])
    *lines, note, standout = excerpt(entries, entries, 100, context=0, earliest=False).splitlines()
    assert lines == [f"retry {n}" for n in range(198, 298)] and standout == "[1x] FATAL cannot bind"
    assert note.startswith("[The last 100 of 300 entries.") and "2 further kinds" in note


def test_context_marks_what_it_skips_and_leaves_room_for_the_match():
    entries = entries_of(list("abcdefghi"))
    assert excerpt(entries, [entries[1], entries[6]], 100, context=1, earliest=False).split() == [*"abc", "--", *"fgh"]
    assert excerpt(entries, [entries[4]], 3, context=50, earliest=False).split() == list("def")


def test_a_hex_id_with_no_digit_makes_no_kind_of_its_own():
    assert len(kinds_of(entries_of(["served request=0a1b2c3d", "served request=efdcfafd"]))) == 1
