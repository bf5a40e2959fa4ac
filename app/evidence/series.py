"""The shape of a time series: its gaps, its swings, and the few points that show them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from app.evidence.standouts import by_oddness

Point = tuple[float, float]
Gap = tuple[float, float]


@dataclass(frozen=True)
class Grid:
    """The times at which a query was evaluated."""

    start: float
    end: float
    step: float


def gaps(points: Sequence[Point], grid: Grid) -> list[Gap]:
    """The first and last time of each stretch with no samples, also before the first sample and after the last."""
    times = [grid.start - grid.step, *(at for at, _ in points), grid.end + grid.step]
    missing = [(before + grid.step, after - grid.step) for before, after in pairwise(times)]
    # Servers round times to the millisecond.
    return [(first, max(first, last)) for first, last in missing if last - first > -0.01]


def swings(values: Sequence[float]) -> int:
    """How often the values cross between the lowest quarter of their range and the highest."""
    low, high = min(values, default=0), max(values, default=0)
    quarter = high / 4 - low / 4
    sides = [value > low + quarter for value in values if not low + quarter < value < high - quarter]
    return sum(one != other for one, other in pairwise(sides))


def finite_values(points: Sequence[Point]) -> list[float]:
    return [value for _, value in points if math.isfinite(value)]


def mean(values: Sequence[float]) -> float:
    """Divides first, so that the largest floats do not overflow."""
    return sum(value / len(values) for value in values) if values else math.nan


def notable_series(every: Sequence[Sequence[Point]], limit: int) -> list[int]:
    """The indexes of up to `limit` series, those least like the others first. The highest and lowest are among them."""
    values = [finite_values(points) or [math.nan] for points in every]
    ranked = by_oddness([_traits(points, own) for points, own in zip(every, values, strict=True)])
    numbers = [index for index in ranked if not math.isnan(values[index][0])]
    ends = []
    if numbers:
        ends = [max(numbers, key=lambda index: max(values[index])), min(numbers, key=lambda index: min(values[index]))]
    kept = set(list(dict.fromkeys([*ends, *ranked]))[:limit])
    return [index for index in ranked if index in kept]


def _traits(points: Sequence[Point], values: Sequence[float]) -> tuple[float, ...]:
    """Movement is taken relative to the series' size, so that a small series that collapses stands out."""
    low, high = min(values), max(values)
    size = max(abs(low), abs(high)) or 1
    spread, drift = (high - low) / size, (values[-1] - values[0]) / size
    not_finite = sum(not math.isfinite(value) for _, value in points)
    return high, low, high == 0, spread, drift, spread * swings(values), len(points), not_finite


def outline(points: Sequence[Point], count: int, missing: Sequence[Gap]) -> list[Point]:
    """About `count` real samples that draw the series, with a NaN wherever the line between two of them must break.

    They are both ends, and the lowest and highest of each stretch between, so spikes, dips and flapping all survive.
    """
    finite = [point for point in points if math.isfinite(point[1])]
    holes = sorted([*(first for first, _ in missing), *(at for at, value in points if not math.isfinite(value))])
    kept = finite
    if len(finite) > count:
        inner, stretches = finite[1:-1], (count - 2) // 2
        parts = (inner[n * len(inner) // stretches : (n + 1) * len(inner) // stretches] for n in range(stretches))
        extremes = [pick(part, key=lambda point: point[1]) for part in parts for pick in (min, max)]
        # A line should stop where the samples do, at least at the longest pause.
        pause = max(pairwise(finite), key=lambda pair: pair[1][0] - pair[0][0]) if holes else ()
        kept = sorted({finite[0], *extremes, *pause, finite[-1]})
    drawn: list[Point] = []
    for point in sorted([*kept, *((at, math.nan) for at in holes)], key=lambda point: point[0]):
        if not (drawn and math.isnan(point[1]) and math.isnan(drawn[-1][1])):
            drawn.append(point)
    return drawn
