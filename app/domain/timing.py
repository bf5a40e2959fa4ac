"""When a schedule is due: at a fixed interval, or by a cron expression on a time zone's clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_MINUTE, _TICK = timedelta(minutes=1), timedelta(microseconds=1)
# More than a day of minutes and more than a year, so that the sample holds every kind of gap.
_SAMPLED_TIMES, _SAMPLED_SPAN = 1_500, timedelta(days=800)


@dataclass(frozen=True)
class Timing:
    """Has `every_seconds` or `cron`. Its methods raise ValueError if it is unusable."""

    every_seconds: int | None = None
    cron: str | None = None
    timezone: str = "UTC"

    def check(self, now: datetime, least_seconds: float) -> None:
        if (self.cron is None) == (self.every_seconds is None):
            raise ValueError("give either cron or every_seconds")
        self._zone()
        self.first_due(now)
        if (gap := self._shortest_gap(now, least_seconds)) < least_seconds:
            key = "every_seconds" if self.every_seconds else "cron"
            raise ValueError(f"{key}: runs {gap:.0f} s apart, and limits.min_schedule_seconds is {least_seconds:g}")

    def first_due(self, now: datetime, last_due: datetime | None = None, least_seconds: float = 0) -> datetime:
        """For a schedule that is new, edited or resumed."""
        return self._due_after(max(now, self._too_soon_until(last_due, least_seconds)) if last_due else now, now)

    def next_due(self, due: datetime, now: datetime, least_seconds: float) -> datetime:
        """What follows a run for `due` that starts `now`. That run also stands for all that has been missed since."""
        following = self._due_after(max(due, self._too_soon_until(due, least_seconds)), due)
        if following > now:
            return following
        return self._due_after(max(now, self._too_soon_until(now, least_seconds)), due)

    def _too_soon_until(self, run: datetime, least_seconds: float) -> datetime:
        least = timedelta(seconds=least_seconds) - _TICK
        # A day of 23 hours still counts as a day.
        by_the_clock = (run.astimezone(self._zone()) + least).astimezone(UTC) if self.cron else run + least
        return min(run + least, by_the_clock) if by_the_clock > run else run + least

    def _due_after(self, moment: datetime, anchor: datetime) -> datetime:
        if self.every_seconds:
            interval = timedelta(seconds=self.every_seconds)
            return anchor + ((moment - anchor) // interval + 1) * interval
        zone, found = self._zone(), []
        # If the clock is about to go back, times that it has already shown will come again.
        start = min((moment + ahead).astimezone(zone).replace(tzinfo=None) - ahead for ahead in map(timedelta, (0, 1)))
        for reading in self._readings(start):
            instants = self._instants(reading, zone)
            found += [instant for instant in instants if instant > moment]
            if instants and instants[0] > moment:
                return min(found)
        raise ValueError("cron: no date in the next 50 years matches")

    def _readings(self, start: datetime) -> Iterator[datetime]:
        """The matching readings of a clock. Given a zone, cronsim can skip a time or give a past one near a change."""
        if self.cron is None or len(self.cron.split()) != 5:
            raise ValueError("cron: needs five fields: minute, hour, day of month, month and day of week")
        try:
            return CronSim(self.cron, start)
        except CronSimError as error:
            raise ValueError(f"cron: {str(error).lower()}") from None

    def _instants(self, reading: datetime, zone: ZoneInfo) -> list[datetime]:
        """As in Debian's cron, a fixed time of day comes once whatever the clock does, and a wildcard follows it."""
        first, second = _both_instants(reading, zone)
        if any(field.startswith("*") for field in str(self.cron).split()[:2]):
            return [] if first > second else [first, second]
        while first > second:
            reading += _MINUTE
            first, second = _both_instants(reading, zone)
        return [first]

    def _shortest_gap(self, now: datetime, least_seconds: float) -> float:
        if self.every_seconds or least_seconds <= 60:
            return self.every_seconds or 60
        start = now.replace(tzinfo=None)
        sample = takewhile(lambda reading: reading - start < _SAMPLED_SPAN, self._readings(start))
        gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(islice(sample, _SAMPLED_TIMES)))
        return min(gaps, default=least_seconds)

    def _zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise ValueError("timezone: not an IANA time zone, such as Europe/Berlin or UTC") from None


def _both_instants(reading: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """They differ if the clock shows the reading twice, and are in reverse order if it skips it."""
    return reading.replace(tzinfo=zone).astimezone(UTC), reading.replace(tzinfo=zone, fold=1).astimezone(UTC)
