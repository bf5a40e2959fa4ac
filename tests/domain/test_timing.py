from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.domain.timing import Timing

MINUTE = timedelta(minutes=1)
# When a zone's clock jumps: by an hour, by half of one, by two, at midnight, and by a whole day.
CHANGES = [
    ("Europe/Berlin", "2025-03-30T01:00Z"),
    ("Europe/Berlin", "2025-10-26T01:00Z"),
    ("America/New_York", "2025-11-02T06:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("Antarctica/Troll", "2025-10-26T01:00Z"),
    ("America/Santiago", "2025-09-07T04:00Z"),
    ("America/Santiago", "2025-04-06T03:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]
at = datetime.fromisoformat


def due_times(timing, start, count, least_seconds=1):
    found = [timing.first_due(start)]
    while len(found) < count:
        found.append(timing.next_due(found[-1], found[-1], least_seconds))
    return found


def field(size):
    """A cron field, and the values that it stands for."""
    stepped = st.sampled_from([1, 2, 3, 7, 20]).map(lambda step: (f"*/{step}", set(range(0, size, step))))
    values = st.sets(st.integers(0, 3) | st.integers(0, size - 1), min_size=1, max_size=3)
    return stepped | values.map(lambda chosen: (",".join(map(str, chosen)), chosen))


def by_watching_the_clock(minutes, hours, is_fixed, zone, start, end):
    """Looks at the clock once a minute. A fixed time is due when the clock first reaches or passes it."""
    moment, furthest = start, start.astimezone(zone).replace(tzinfo=None)
    while (moment := moment + MINUTE) <= end:
        shown = moment.astimezone(zone).replace(tzinfo=None)
        passed = [furthest + MINUTE * n for n in range(1, (shown - furthest) // MINUTE + 1)]
        furthest = max(furthest, shown)
        if any(reading.minute in minutes and reading.hour in hours for reading in (passed if is_fixed else [shown])):
            yield moment


@given(st.sampled_from(CHANGES), field(60), field(24), st.integers(-3 * 3600, 3 * 3600))
def test_due_times_around_a_change_of_the_clock_are_those_of_a_watcher(change, minute, hour, offset):
    (name, jump), (minute_text, minutes), (hour_text, hours) = change, minute, hour
    timing, zone, day = Timing(cron=f"{minute_text} {hour_text} * * *", timezone=name), ZoneInfo(name), timedelta(1)
    assert (at(jump) - MINUTE).astimezone(zone).utcoffset() != at(jump).astimezone(zone).utcoffset()
    start, is_fixed = at(jump) + timedelta(seconds=offset), "*" not in minute_text + hour_text
    seen = by_watching_the_clock(minutes, hours, is_fixed, zone, at(jump) - day, at(jump) + 2 * day)
    expected = [moment for moment in seen if moment > start][:12]
    assert due_times(timing, start, len(expected)) == expected


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2025-03-29T12:00Z", ["30 03:00+0200", "31 02:30+0200"]),
        ("30 2 * * *", "2025-10-25T12:00Z", ["26 02:30+0200", "27 02:30+0100"]),
        ("30 * * * *", "2025-10-26T00:00Z", ["26 02:30+0200", "26 02:30+0100"]),
        ("0 9 * * mon-fri", "2025-10-24T12:00Z", ["27 09:00+0100", "28 09:00+0100"]),
    ],
)
def test_the_documented_times(cron, start, expected):
    found = due_times(Timing(cron=cron, timezone="Europe/Berlin"), at(start), 2)
    assert [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%d %H:%M%z}" for moment in found] == expected


@given(st.integers(1, 5_000), st.integers(1, 5_000), st.floats(0, 50_000))
def test_an_interval_keeps_its_beat_and_its_distance_however_late_a_run_starts(every, least, lateness):
    due = at("2025-01-01T00:00:00.25Z")
    now = due + timedelta(seconds=lateness)
    following = Timing(every).next_due(due, now, least)
    assert following > now
    assert not (following - due) % timedelta(seconds=every)
    assert (following - due).total_seconds() >= least
    if lateness < every and least <= every:
        assert following == due + timedelta(seconds=every)
    if lateness >= every + least:
        assert least <= (following - now).total_seconds() <= least + every


def test_a_limit_thins_a_cron_that_was_saved_under_a_lower_one_but_spares_a_short_day():
    often = due_times(Timing(cron="* * * * *"), at("2025-01-01T00:00Z"), 4, 600)
    assert {later - earlier for earlier, later in pairwise(often)} == {10 * MINUTE}
    daily = Timing(cron="0 9 * * *", timezone="Europe/Berlin")
    daily.check(at("2025-03-28T12:00Z"), 86_400)
    assert [moment.day for moment in due_times(daily, at("2025-03-28T12:00Z"), 3, 86_400)] == [29, 30, 31]


def test_an_edit_brings_no_run_closer_to_the_last_than_the_limit():
    last = at("2025-01-01T00:00Z")
    assert Timing(cron="1 * * * *").first_due(last, last, 600) == at("2025-01-01T01:01Z")


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        (Timing(), "either cron or every_seconds"),
        (Timing(600, "* * * * *"), "either cron or every_seconds"),
        (Timing(299), "runs 299 s apart"),
        (Timing(cron="0,58 0,23 * * *"), "runs 120 s apart"),
        (Timing(cron="* * * * * *"), "five fields"),
        (Timing(cron="61 * * * *"), "bad minute"),
        (Timing(cron="0 0 30 2 *"), "bad day-of-month"),
        (Timing(cron="0 0 */31 2 1#5"), "no date"),
        (Timing(cron="0 0 * * *", timezone="Europe"), "timezone"),
        (Timing(600, timezone="/etc/localtime"), "timezone"),
    ],
)
def test_an_unusable_timing_names_the_cause(timing, cause):
    with pytest.raises(ValueError, match=cause):
        timing.check(at("2025-01-01T00:00Z"), 300)


@given(st.lists(st.just("*") | st.text("0123456789*/,-L#W", min_size=1, max_size=4), min_size=5, max_size=5))
def test_any_expression_is_refused_or_has_a_future(fields):
    timing, now = Timing(cron=" ".join(fields)), datetime(2025, 1, 1, tzinfo=UTC)
    try:
        timing.check(now, 60)
    except ValueError as error:
        assert str(error).startswith("cron: ")
    else:
        assert timing.first_due(now) > now
