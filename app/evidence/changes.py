"""Ranks groups of series, such as a system's services, by how they changed at one time.

A series' shift is measured in its own noise. It is then divided among the groups in which the same metric moved about
as far, since what moved in one place says more of where a fault is than what moved everywhere. A group's score adds up
the logarithms of its metrics' shares, each counting half as much as the one before.
"""

import math
import statistics
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from app.evidence.series import mean

# A shift of this many times the noise is seldom chance.
CLEAR = 3
# No series is taken to be steadier than this share of its level.
_LEAST_NOISE = 0.01
# For what has no noise to be measured in: a series that leaves zero, starts or stops.
_UNMEASURED = 10
_FEWEST_BEFORE = 3
_COUNTER_ENDINGS = ("_total", "_count", "_sum", "_bucket")


@dataclass(frozen=True)
class Series:
    """Evenly spaced samples, with NaN where there is none."""

    name: str
    group: str
    metric: str
    samples: Sequence[float]
    # Equal for the series that measure one thing in a pod and in the pod that replaces it.
    lineage: str | None = None


@dataclass(frozen=True)
class Change:
    """What one series did. A counter's figures are its increase per step."""

    series: Series
    kind: Literal["gauge", "counter", "started", "stopped"]
    # The shift, as a multiple of the noise.
    strength: float
    before: Sequence[float]
    level_after: float
    # The index of the first sample that shows it.
    onset: int

    @property
    def signal(self) -> str:
        """All the series that start or stop with a pod are one piece of evidence."""
        return self.series.metric if self.kind in ("gauge", "counter") else "series starting or stopping"


@dataclass(frozen=True)
class Ranked:
    """A group, with the strongest change of each of its metrics, the most telling first."""

    group: str
    score: float
    changes: list[Change]


def rank(changes: Iterable[Change]) -> list[Ranked]:
    by_signal: defaultdict[str, dict[str, Change]] = defaultdict(dict)
    for change in sorted(changes, key=lambda change: change.strength):
        by_signal[change.signal][change.series.group] = change
    shares: defaultdict[str, list[tuple[float, Change]]] = defaultdict(list)
    for strongest in by_signal.values():
        strengths = sorted(change.strength for change in strongest.values())
        for group, change in strongest.items():
            peers = len(strengths) - bisect_left(strengths, change.strength / 2)
            shares[group].append((change.strength / peers, change))
    ranking = []
    for group, own in shares.items():
        own.sort(key=lambda pair: -pair[0])
        score = sum(math.log1p(share) * 0.5**place for place, (share, _) in enumerate(own))
        ranking.append(Ranked(group, score, [change for _, change in own]))
    return sorted(ranking, key=lambda ranked: (-ranked.score, ranked.group))


def changes_of_successors(changes: Sequence[Change], split: int) -> list[Change]:
    """A rollout replaces every series, so each new one is also compared with one that it took over from."""
    stopped = {change.series.lineage: change.series for change in changes if change.kind == "stopped"}
    found = []
    for new in (change.series for change in changes if change.kind == "started" and change.series.lineage):
        if old := stopped.get(new.lineage):
            samples = [*old.samples[:split], math.nan, *new.samples[split + 1 :]]
            change = change_of(replace(new, name=f"(replaces another) {new.name}", samples=samples), split)
            found += [change] if change and change.kind in ("gauge", "counter") else []
    return found


def change_of(series: Series, split: int) -> Change | None:
    """`split` is the index of the first sample after the time in question. None if there are too few to judge."""
    is_counter = _is_counter(series, split)
    values = _increases(series.samples) if is_counter else series.samples
    before, after = _known(values[:split]), _known(values[split:])
    if len(before) < _FEWEST_BEFORE:
        has_started = 2 * len(after) >= len(values) - split and any(after) and not _known(values[: split // 2])
        onset = next((index for index, value in enumerate(values) if math.isfinite(value)), 0)
        return Change(series, "started", _UNMEASURED, (), _known(series.samples)[-1], onset) if has_started else None
    shift = _shift(series, is_counter, values, split) if after else None
    last = max(index for index, value in enumerate(series.samples) if math.isfinite(value))
    # One missing sample may be late, and a series with earlier gaps may only be sparse.
    has_stopped = len(before) >= split - 1 and last < len(series.samples) - 2
    if has_stopped and (shift is None or shift.strength < _UNMEASURED):
        return Change(series, "stopped", _UNMEASURED, (), series.samples[last], last + 1)
    return shift


def _shift(series: Series, is_counter: bool, values: Sequence[float], split: int) -> Change:
    """From the median before to the mean of the highest or lowest quarter after: a fault may start late, or pass."""
    before, after = _known(values[:split]), sorted(_known(values[split:]))
    usual, quarter = statistics.median(before), max(2, math.ceil(len(after) / 4))
    level = max(mean(after[-quarter:]), mean(after[:quarter]), key=lambda level: abs(level - usual))
    shift = level - usual
    least = _LEAST_NOISE * abs(usual) or abs(shift) / _UNMEASURED
    noise = math.hypot(*(value - usual for value in before)) / math.sqrt(len(before)) + least
    strength = abs(shift) / noise if noise else 0
    moved = (index for index in range(split, len(values)) if shift and (values[index] - usual) / shift >= 0.5)
    kind: Literal["gauge", "counter"] = "counter" if is_counter else "gauge"
    return Change(series, kind, strength if math.isfinite(strength) else 0, before, level, next(moved, split))


def _is_counter(series: Series, split: int) -> bool:
    """Names mislead both ways, so it must also behave like one: it rises, and only seldom starts again."""
    steps = list(pairwise(_known(series.samples)))
    falls = [(old, new) for old, new in steps if new < old]
    if sum(new > old for old, new in steps) <= 4 * len(falls) or any(not 0 <= new < old / 2 for old, new in falls):
        return False
    rose = [new > old for old, new in pairwise(_known(series.samples[:split]))]
    return series.metric.endswith(_COUNTER_ENDINGS) or 2 * sum(rose) > max(len(rose), _FEWEST_BEFORE)


def _increases(samples: Sequence[float]) -> list[float]:
    """From each sample to the next. After a reset, the count is all that is known to have been added."""
    return [new if new < old else new - old for old, new in pairwise(samples)]


def _known(values: Sequence[float]) -> list[float]:
    return [value for value in values if math.isfinite(value)]
