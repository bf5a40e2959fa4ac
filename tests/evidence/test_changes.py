import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evidence.changes import CLEAR, Series, change_of, changes_of_successors, rank

NAN = math.nan


def judged(before, after, metric="m", group="g"):
    return change_of(Series(metric, group, metric, [*before, *after]), len(before))


def noisy(level, count, seed):
    generator = random.Random(seed)
    return [level * generator.uniform(0.9, 1.1) for _ in range(count)]


@pytest.mark.parametrize(
    ("metric", "before", "after", "kind", "is_clear"),
    [
        ("latency", noisy(1, 30, 0), noisy(1, 10, 1), "gauge", False),
        ("latency", noisy(1, 30, 0), [1] * 7 + [3] * 3, "gauge", True),
        ("up", [1] * 30, [0] * 10, "gauge", True),
        ("bytes", [1e9] * 30, [1e9 + 4096] * 10, "gauge", False),
        ("ready_count", [5] * 30, [0] * 10, "gauge", True),
        ("requests_sum", noisy(100, 30, 0), noisy(100, 10, 1), "gauge", False),
        ("requests_total", range(0, 300, 10), range(300, 400, 10), "counter", False),
        ("requests_total", range(0, 300, 10), [300, *range(10, 100, 10)], "counter", False),
        ("requests", range(0, 300, 10), [300] * 10, "counter", True),
        ("errors_total", [9_000] * 30, range(9_000, 9_010), "counter", True),
        ("errors_total", [NAN] * 30, range(10), "started", True),
        ("up", [1] * 30, [1, 1] + [NAN] * 8, "stopped", True),
        ("up", [1] * 30, [1] * 9 + [NAN], "gauge", False),
        ("sparse", [1, NAN] * 15, [1] + [NAN] * 9, "gauge", False),
    ],
)
def test_what_a_series_did(metric, before, after, kind, is_clear):
    change = judged(before, after, metric)
    assert (change.kind, change.strength >= CLEAR) == (kind, is_clear)


def test_the_onset_is_where_the_shift_begins():
    assert judged([1] * 30, [1, 1, 1.1, 5, 5, 5]).onset == 33


def test_a_change_in_one_place_outranks_a_larger_one_in_all():
    latencies = [judged([1] * 30, [5] * 10, "latency", f"caller{n}") for n in range(8)]
    assert rank([*latencies, judged([1] * 30, [2] * 10, "cpu", "database")])[0].group == "database"


def test_many_series_of_one_metric_count_once():
    buckets = [judged([1] * 30, [2] * 10, "bucket", "wide") for _ in range(50)]
    assert [ranked.group for ranked in rank([*buckets, judged([1] * 30, [3] * 10, "cpu", "z")])] == ["z", "wide"]


@given(st.lists(st.floats(), min_size=3, max_size=12), st.lists(st.floats(), min_size=4, max_size=8), st.booleans())
def test_any_samples_give_a_finite_score_or_none(before, after, named_as_counter):
    change = judged(before, after, "a_total" if named_as_counter else "a")
    assert change is None or (math.isfinite(rank([change])[0].score) and change.onset < len(before) + len(after))


@given(st.integers(0, 99), st.sampled_from([2**-20, 2**30, -1]))
def test_the_unit_does_not_matter(seed, unit):
    before, after = noisy(1, 30, seed), noisy(2, 10, seed)
    scaled = judged([value * unit for value in before], [value * unit for value in after])
    assert scaled.strength == pytest.approx(judged(before, after).strength)


def test_a_new_pod_is_compared_with_the_one_that_it_replaced():
    def rolled(service, level_after):
        gap = [float("nan")]
        yield Series(f"{service}-old", service, "latency", [1, 1.1] * 10 + gap * 10, lineage=service)
        yield Series(f"{service}-new", service, "latency", gap * 20 + [level_after] * 10, lineage=service)

    changes = [change_of(series, 20) for series in (*rolled("a-sound", 1.05), *rolled("b-slow", 9))]
    first = rank([*changes, *changes_of_successors(changes, 20)])[0]
    assert (first.group, first.changes[0].level_after) == ("b-slow", 9)
