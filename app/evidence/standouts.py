"""Chooses which of too many things to show."""

import math
import statistics
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

_LARGEST = 1e150  # Sums of such values cannot overflow.


def by_oddness(rows: Sequence[Sequence[float]]) -> list[int]:
    """The rows' indexes, those least like the others first. A row holds one thing's traits.

    A trait's oddness is its distance from the median, over the mean of those distances. So one value that differs among
    n scores n, however little it differs, and noise scores about 3. A row is as odd as its oddest trait.
    """
    scores = [max(row) for row in zip(*map(_oddness, zip(*rows, strict=True)), strict=True)]
    return sorted(range(len(rows)), key=lambda index: -round(scores[index], 6))


def _oddness(trait: Sequence[float]) -> list[float]:
    """NaN counts as ordinary: whether a value is missing is a trait of its own."""
    known = [value for value in trait if abs(value) < _LARGEST]
    median = statistics.median(known or [0])
    distances = [abs(value - median) if abs(value) < _LARGEST else 0 for value in trait]
    usual = statistics.fmean(distances)
    return [distance / usual if usual else 0 for distance in distances]


def notable_values(values: Sequence[float], limit: int) -> list[int]:
    """The indexes of up to `limit` values, in order: the highest, the lowest, and those least like the others."""
    numbers = [index for index, value in enumerate(values) if not math.isnan(value)]
    ends = [pick(numbers, key=values.__getitem__) for pick in (max, min) if numbers]
    odd = by_oddness([(value, value == 0, math.isnan(value), abs(value) >= _LARGEST) for value in values])
    return sorted(list(dict.fromkeys([*ends, *odd]))[:limit])


def turns(groups: Iterable[Hashable]) -> list[int]:
    """For each item, how many of its group come before it. Sorting by that lets the groups take turns."""
    seen: Counter[Hashable] = Counter()
    places = []
    for group in groups:
        places.append(seen[group])
        seen[group] += 1
    return places
