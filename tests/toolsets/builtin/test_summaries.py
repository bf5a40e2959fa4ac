import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.tools.tool import InvalidArguments
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.series import selector
from app.toolsets.builtin.times import iso, moment

NOW = 1_772_359_200


@pytest.mark.parametrize(
    ("written", "seconds_ago"),
    [
        ("now", 0),
        ("-90s", 90),
        ("now-1h30m", 5_400),
        ("2d ago", 172_800),
        ("1772359100", 100),
        ("2026-03-01 09:00", 3_600),
        ("2026-03-01T10:59:59.000000001+01:00", 1),
    ],
)
def test_times(written, seconds_ago):
    assert moment(written, NOW) == NOW - seconds_ago


@given(st.text() | st.from_regex(r"\d{1,12}[smhdw]?", fullmatch=True) | st.datetimes().map(str))
def test_any_text_is_a_printable_time_or_a_clear_error(written):
    try:
        assert iso(moment(written, NOW)).endswith("Z")
    except InvalidArguments as error:
        assert repr(written) in str(error)


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        ({"__name__": "job:up", "path": 'a"b\\'}, r'job:up{path="a\"b\\"}'),
        ({"__name__": "http.duration", "service.name": "api"}, '{"http.duration","service.name"="api"}'),
    ],
)
def test_a_series_is_named_as_a_query_takes_it(labels, written):
    assert selector(labels) == written


def test_a_cut_list_shows_every_group_and_counts_the_rest():
    rows = [*(Row(f"pod {n}", "CrashLoop") for n in range(50)), Row("disk", "DiskFull"), Row("soon", "Expiry", rank=1)]
    assert listing(rows, 3, "alerts").splitlines() == [
        "pod 0",
        "pod 1",
        "disk",
        "[3 of 52 alerts. Left out: 48 of CrashLoop, 1 of Expiry. Filter to see them.]",
    ]
