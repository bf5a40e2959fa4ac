"""Shows many traces: for each kind of request, where its failures begin and what makes its slow ones slow."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from app.evidence.logs.wording import words_of
from app.evidence.traces.tree import Span, Trace
from app.evidence.traces.wording import clock, counted, length, path

_MOST_KINDS = 8
_MOST_FAILURES = 4
_MOST_OPERATIONS = 3
_SLOW_TIMES_MEDIAN = 2
# Of the time, or of the time added, that is to be explained.
_NOTABLE_SHARE = 0.05


@dataclass(frozen=True)
class Cost:
    """What one operation adds to a request, as a mean over some traces."""

    time: float = 0
    spans: float = 0


def costs(traces: Sequence[Trace]) -> dict[str, Cost]:
    """Each operation's own time on the critical path. The times add up to the mean duration."""
    times: Counter[str] = Counter()
    spans: Counter[str] = Counter()
    for trace in traces:
        for span, time in trace.critical.items():
            times[span.name] += time
            spans[span.name] += 1
    return {name: Cost(time / len(traces), spans[name] / len(traces)) for name, time in times.items()}


def summarise(traces: Sequence[Trace], earlier: Sequence[Trace] = ()) -> str:
    """Kinds that fail come first, then those with the greatest slowdown."""
    kinds, before = _by_request(traces), _by_request(earlier)

    def urgency(name: str) -> tuple[bool, float]:
        slowest = max(trace.root.duration for trace in kinds[name])
        return any(trace.failure_origins for trace in kinds[name]), slowest - _median(before.get(name) or kinds[name])

    ranked = sorted(kinds, key=urgency, reverse=True)
    lines = [line for name in ranked[:_MOST_KINDS] for line in _kind(name, kinds[name], before.get(name, ()))]
    if rest := [trace for name in ranked[_MOST_KINDS:] for trace in kinds[name]]:
        failing, longest = sum(bool(trace.failure_origins) for trace in rest), max(t.root.duration for t in rest)
        lines.append(
            f"[{len(ranked) - _MOST_KINDS} more kinds of request are left out: {len(rest):,} traces, "
            f"{failing:,} with a failure, the longest of {length(longest)}.]"
        )
    if incomplete := sum(bool(trace.orphans) for trace in traces):
        lines.append(f"[Spans are missing from {counted(incomplete, 'trace')}, so own times may be too high.]")
    return "\n".join(lines)


def _by_request(traces: Iterable[Trace]) -> dict[str, list[Trace]]:
    kinds = defaultdict(list)
    for trace in sorted(traces, key=lambda trace: trace.root.start):
        kinds[trace.root.name].append(trace)
    return dict(kinds)


def _median(traces: Sequence[Trace]) -> float:
    return statistics.median_low(trace.root.duration for trace in traces)


def _figures(traces: Sequence[Trace]) -> str:
    failed, longest = sum(trace.root.error is not None for trace in traces), max(t.root.duration for t in traces)
    times = f"median {length(_median(traces))}, longest {length(longest)}"
    return f"{counted(len(traces), 'trace')}, {failed:,} failed; {times}"


def _kind(name: str, traces: Sequence[Trace], earlier: Sequence[Trace]) -> Iterator[str]:
    yield f"{name}: {_figures(traces)}" + (f". Earlier: {_figures(earlier)}" if earlier else "")
    yield from _failures(traces, earlier)
    limit = _SLOW_TIMES_MEDIAN * _median(earlier or traces)
    slow = [trace for trace in traces if trace.root.duration > limit]
    usual = earlier or [trace for trace in traces if trace.root.duration <= limit]
    slowest = max(traces, key=lambda trace: trace.root.duration)
    if slow:
        against = "the earlier ones" if earlier else "the rest"
        yield (
            f"  {len(slow):,} took over {length(limit)}, first at {clock(slow[0].root.start)}, "
            f"the longest {slowest.id}. Mean own time on the critical path, in {against} -> in these:"
        )
        yield from _operations(slow, costs(usual))
    else:
        yield f"  The longest is {slowest.id}. Mean own time on the critical path:"
        yield from _operations(traces, None)


def _operations(traces: Sequence[Trace], usual: dict[str, Cost] | None) -> Iterator[str]:
    now, base = costs(traces), usual or {}
    added = {name: cost.time - base.get(name, Cost()).time for name, cost in now.items()}
    whole = sum(time for time in added.values() if time > 0)
    for name in sorted(added, key=added.__getitem__, reverse=True)[:_MOST_OPERATIONS]:
        if added[name] <= whole * _NOTABLE_SHARE:
            return
        shown = [now[name]] if usual is None else [base.get(name, Cost()), now[name]]
        figures = " -> ".join(
            length(cost.time) + (f" in {cost.spans:.0f} spans" if cost.spans >= 1.5 else "") for cost in shown
        )
        found = ((time, trace, span) for trace in traces for span, time in trace.critical.items() if span.name == name)
        _, trace, span = max(found, key=lambda example: example[0])
        yield f"    {figures}: {path(trace, span)}"


def _origins(traces: Sequence[Trace]) -> dict[object, dict[Trace, Span]]:
    """Failures are alike if their operation is, and their message but for its numbers."""
    groups: dict[object, dict[Trace, Span]] = defaultdict(dict)
    for trace in traces:
        for span in trace.failure_origins:
            groups[span.name, words_of(span.error or "")].setdefault(trace, span)
    return groups


def _failures(traces: Sequence[Trace], earlier: Sequence[Trace]) -> Iterator[str]:
    """New before known, and those that failed their request before those that were survived."""
    groups, before = _origins(traces), _origins(earlier)
    fatal = {key: sum(trace.root.error is not None for trace in group) for key, group in groups.items()}
    ranked = sorted(groups, key=lambda key: (key in before, -fatal[key], -len(groups[key])))
    for key in ranked[:_MOST_FAILURES]:
        trace, span = next(iter(groups[key].items()))
        count = f"{counted(len(groups[key]), 'trace')}, of which {fatal[key]:,} failed"
        count += f", {len(before.get(key, ())):,} earlier" if earlier else ""
        first = f"first at {clock(span.start)} in {trace.id}"
        yield f"  Failure in {path(trace, span)}: {span.error or 'no message'} ({count}; {first})"
    if rest := ranked[_MOST_FAILURES:]:
        names = dict.fromkeys(next(iter(groups[key].values())).name for key in rest)
        yield f"  [{len(rest):,} more kinds of failure, in {', '.join(list(names)[:_MOST_FAILURES])}.]"
