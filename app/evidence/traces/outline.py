"""Shows one trace: where its time went, where it failed, and the part of its tree that bears on those."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from app.evidence.standouts import turns
from app.evidence.traces.tree import Span, Trace
from app.evidence.traces.wording import clock, counted, length, path

_MOST_NAMED = 5
_MOST_LINES = 60
_DEEPEST_INDENT = 16
# Of the request's time. A span that holds less, and did not fail, is only counted.
_NOTABLE_SHARE = 0.01


def outline(trace: Trace) -> str:
    root, services = trace.root, {span.service for span in trace.spans}
    state = "failed" if root.error is not None else "did not fail"
    lines = [
        f"Trace {trace.id}: {root.name} at {clock(root.start)} took {length(root.duration)} and {state}. "
        f"{counted(len(trace.spans), 'span')} in {counted(len(services), 'service')}."
    ]
    if trace.orphans:
        lines.append(f"[It lacks the parents of {counted(len(trace.orphans), 'span')}, so own times may be too high.]")
    return "\n".join([*lines, *_time(trace), *_failures(trace), *_tree(trace)])


def _time(trace: Trace) -> Iterator[str]:
    own: Counter[str] = Counter()
    for span, time in trace.critical.items():
        own[span.name] += time
    calls = Counter(span.name for span in trace.critical)
    yield "Own time on the critical path:"
    for name, time in own.most_common(_MOST_NAMED):
        if time and time >= trace.root.duration * _NOTABLE_SHARE:
            spread = f", in {calls[name]:,} spans" if calls[name] > 1 else ""
            yield f"  {length(time)} ({time / trace.root.duration:.0%}) {name}{spread}"


def _failures(trace: Trace) -> Iterator[str]:
    groups: dict[str, list[Span]] = defaultdict(list)
    for span in trace.failure_origins:
        groups[span.name].append(span)
    if groups:
        yield "Failures began in:"
    for first, *rest in islice(groups.values(), _MOST_NAMED):
        yield f"  {f'{len(rest) + 1}x ' if rest else ''}{path(trace, first)}: {first.error or 'no message'}"
    if len(groups) > _MOST_NAMED:
        yield f"  [And in {len(groups) - _MOST_NAMED} more operations.]"


def _tree(trace: Trace) -> Iterator[str]:
    shown, hidden = _chosen(trace), len(trace.spans)
    yield "Spans, as start, length and name; * is on the critical path:"
    pending = [(entry, 0) for entry in _entries(trace.roots, shown)]
    while pending and len(trace.spans) - hidden < 2 * _MOST_LINES:
        entry, depth = pending.pop()
        indent = "  " * min(depth, _DEEPEST_INDENT)
        if isinstance(entry, str):
            yield indent + entry
        else:
            yield indent + _line(trace, entry)
            hidden -= 1
            pending += [(child, depth + 1) for child in _entries(trace.children[entry], shown)]
    if hidden:
        yield f"[{hidden:,} spans are not shown: those that are brief, or repeat one that is.]"


def _chosen(trace: Trace) -> set[Span]:
    """A small trace whole. Otherwise failures, then the slow, with the spans above them, and two at most of a name."""
    if len(trace.spans) <= _MOST_LINES // 3:
        return set(trace.spans)
    least, origins = trace.root.duration * _NOTABLE_SHARE, set(trace.failure_origins)
    notable = [span for span in trace.spans if span.error is not None or span.duration >= least]
    notable.sort(key=lambda span: (span not in origins, -trace.critical.get(span, 0), -span.duration))
    turn = turns((span.name, span.error is None) for span in notable)
    chosen = {trace.root}
    for index in sorted(range(len(notable)), key=turn.__getitem__):
        if turn[index] < 2 and len(chosen) < _MOST_LINES:
            chosen.update(trace.path_to(notable[index], _MOST_LINES))
    return chosen


def _entries(siblings: Sequence[Span], shown: set[Span]) -> list[Span | str]:
    """Last first: those that are shown, and a line that counts the others."""
    entries: list[Span | str] = [span for span in siblings if span in shown]
    if rest := [span for span in siblings if span not in shown]:
        names = Counter(span.name for span in rest).most_common(3)
        others = len(rest) - sum(count for _, count in names)
        tally = ", ".join(
            [*(f"{count:,}x {name}" for name, count in names), *([f"{others:,} others"] if others else [])]
        )
        failed = sum(span.error is not None for span in rest)
        total = length(sum(span.duration for span in rest)) + " in all" + (f", {failed:,} failed" if failed else "")
        entries.append(f"[{tally}; {total}]")
    return entries[::-1]


def _line(trace: Trace, span: Span) -> str:
    offset = span.start - trace.root.start
    mark, sign = "*" if span in trace.critical else " ", "-" if offset < 0 else "+"
    line = f"{mark} {sign}{length(abs(offset))} {length(span.duration)} {span.name}"
    line += "" if span.is_awaited else " (not awaited)"
    line += "" if span.error is None else f" FAILED {span.error}".rstrip()
    return f"{line} | {span.details}" if span.details else line
