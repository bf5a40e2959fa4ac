import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.evidence.series import Grid, gaps, notable_series, outline, swings
from app.evidence.standouts import notable_values

ANY_POINTS = st.dictionaries(st.integers(0, 99), st.floats()).map(lambda values: sorted(values.items()))


@pytest.mark.parametrize("odd", [0, math.nan, math.inf, -3])
@pytest.mark.parametrize("usual", [[1] * 200, [1.1**n for n in range(200)]], ids=["alike", "long tail"])
def test_the_odd_value_is_kept(usual, odd):
    assert 100 in notable_values([*usual[:100], odd, *usual[100:]], 20)


def test_all_of_a_few_odd_values_are_kept():
    assert set(range(200, 215)) <= set(notable_values([1] * 200 + [0] * 15, 20))


@pytest.mark.parametrize(
    "odd",
    [
        [(at, 0) for at in range(60)],
        [(at, 50 if at < 40 else 5) for at in range(60)],
        [(at, 50 + at % 2 * 10) for at in range(60)],
        [(at, 50) for at in range(45)],
        [(at, 50 if at < 55 else math.nan) for at in range(60)],
    ],
    ids=["zero", "drop", "flapping", "stopped", "nan"],
)
def test_the_odd_series_comes_first(odd):
    usual = [[(at, level + at % 7 / 100) for at in range(60)] for level in range(1, 100)]
    assert notable_series([*usual, odd], 20)[0] == 99


@given(st.lists(ANY_POINTS, min_size=1, max_size=6), st.integers(1, 4))
def test_any_series_can_be_chosen_from(every, limit):
    assert len(set(notable_series(every, limit))) == min(limit, len(every))


@given(ANY_POINTS)
def test_gaps_are_exactly_the_missing_times(points):
    missing = {at for first, last in gaps(points, Grid(0, 99, 1)) for at in range(first, last + 1)}
    assert missing == set(range(100)) - set(dict(points))


@given(ANY_POINTS, st.integers(8, 30))
def test_an_outline_has_real_points_with_the_extremes_and_never_bridges_a_gap(points, count):
    drawn = outline(points, count, gaps(points, Grid(0, 99, 1)))
    finite = {at: value for at, value in points if math.isfinite(value)}
    real = [(at, value) for at, value in drawn if not math.isnan(value)]
    assert real == sorted(set(real) & set(finite.items())) and len(real) <= count + 2
    assert not finite or {min(finite.values()), max(finite.values())} <= {value for _, value in real}
    for one, other in pairwise(drawn):
        assert not (one in real and other in real) or all(at in finite for at in range(one[0], other[0]))


def test_swings_count_crossings_and_not_noise():
    assert [swings(values) for values in ([], [1, 1], [0, 1, 0, 9, 10, 9], [0, 1] * 5)] == [0, 0, 1, 9]
