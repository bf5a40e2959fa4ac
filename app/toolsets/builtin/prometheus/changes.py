"""`prometheus_changes`: fetches many series around one time, and reports where they changed."""

import math
import statistics
import time
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from app.domain.json_types import Json
from app.evidence.changes import CLEAR, Change, Ranked, Series, change_of, changes_of_successors, rank
from app.redaction.hygiene import shorten
from app.tools.tool import NOTHING_FOUND, InvalidArguments
from app.toolsets.builtin.operations import Operation, Prepared, object_schema, text
from app.toolsets.builtin.query_server import LARGE_REPLY_BYTES, Query, QueryServer
from app.toolsets.builtin.series import label_name, no_series, points_of, quoted, selector
from app.toolsets.builtin.times import Window, duration, iso, moment

_ARGUMENTS = {
    "query": text('A broad selector, such as {namespace="shop"}. Counters need no rate()'),
    "at": text("When the trouble began: RFC 3339 time, or how long ago"),
    "before": text("How long a normal stretch before it to compare with. Default: 30m"),
    "after": text("How long a stretch after it. Default: 10m"),
    "by": text("The label whose values are ranked, such as service or pod. Default: job", maxLength=200),
}
# Multiples of the usual scrape intervals, so that each step of a counter spans as many scrapes.
_STEPS = (1, 5, 15, 30, 60, 120, 300, 600, 1_800, 3_600)
_FEWEST_STEPS, _FEWEST_STEPS_EACH, _MOST_STEPS = 30, 3, 1_000
# The heading, the notes and the server's warnings take the rest of 8,000 characters.
_RANKING_CHARS = 4_500
_NAME_CHARS = 200
# The labels that a pod's replacement does not keep.
_OF_ONE_POD = {
    *("pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name", "pod_ip", "pod_template_hash", "uid", "id", "name"),
    *("instance", "node", "container_id", "image", "image_id", "version", "controller_revision_hash"),
}
_MOST_GROUPS, _MOST_SERIES_EACH, _MOST_WIDESPREAD = 10, 3, 3


@dataclass(frozen=True)
class _Sampling:
    """The times that are fetched. Sample number `split` is at the time in question."""

    start: int
    step: int
    split: int
    count: int

    @classmethod
    def of(cls, arguments: Json) -> "_Sampling":
        now = time.time()
        at = int(moment(arguments["at"], now))
        before = min(duration(arguments.get("before", "30m")), at)
        # The future has no samples, which would look as if every series had stopped.
        after = min(duration(arguments.get("after", "10m")), int(now) - at)
        longest = min((before + after) / _FEWEST_STEPS, min(before, after) / _FEWEST_STEPS_EACH)
        if min(before, after) < _FEWEST_STEPS_EACH:
            raise InvalidArguments(f"before and after must each be {_FEWEST_STEPS_EACH}s or more, and lie in the past")
        step = max((step for step in _STEPS if step <= longest), default=1)
        if (before + after) // step > _MOST_STEPS:
            raise InvalidArguments("the longer of before and after is too long: shorten it, or lengthen the other")
        split = before // step
        return cls(at - split * step, step, split, split + after // step + 1)

    def time_of(self, index: int) -> str:
        return iso(self.start + index * self.step)

    @property
    def window(self) -> Window:
        return Window(self.start, self.start + (self.count - 1) * self.step)

    def slim(self, parsed: Json) -> Json:
        """Packs a series' samples into a twentieth of the memory."""
        if not isinstance(parsed.get("metric"), dict):
            return parsed
        samples = array("d", [math.nan]) * self.count
        for at, value in points_of(parsed):
            # Some servers align the range to the step.
            if 0 <= (index := round((at - self.start) / self.step)) < self.count:
                samples[index] = value
        return {"metric": parsed["metric"], "samples": samples}


def changes_operation(server: QueryServer) -> Operation:
    description = (
        "Find where to look: rank services, pods or the like by how their series changed at a time, with the figures. "
        "It takes thousands of series. What changed most may be a victim, so check the first few."
    )
    return Operation("changes", description, object_schema(_ARGUMENTS, "query", "at"), partial(_changes, server))


def _changes(server: QueryServer, arguments: Json) -> Prepared:
    query, by, sampling = arguments["query"], arguments.get("by", "job").strip('"'), _Sampling.of(arguments)
    parameters = {"query": query, **sampling.window.as_parameters(), "step": sampling.step}
    return server.get(
        Query("api/v1/query_range", parameters, LARGE_REPLY_BYTES, "Narrow the selector.", sampling.slim),
        lambda reply: _report(reply["data"]["result"], query, by, sampling),
    )


def _report(result: Sequence[Json], query: str, by: str, sampling: _Sampling) -> str:
    if not result:
        return no_series(shorten(query, 1_000), str(sampling.window))
    every = [_series(found, by) for found in result if by in found["metric"]]
    if not every:
        names = Counter(label_name(name) for found in result for name in found["metric"])
        known = shorten(", ".join(name for name, _ in names.most_common()), 1_000)
        return f"{NOTHING_FOUND} none of {len(result):,} series has the label {label_name(by)}. They have: {known}"
    changes = [change for series in every if (change := change_of(series, sampling.split))]
    ranking = rank([*changes, *changes_of_successors(changes, sampling.split)])
    lines = [
        f"{len(result):,} series {sampling.window}, every {sampling.step}s, compared before and after "
        f"{sampling.time_of(sampling.split)}. {sum(change.strength >= CLEAR for change in changes):,} changed clearly. "
        "A change that few others share ranks higher."
    ]
    lines += _places(ranking, by, sampling)
    if widespread := _widespread(ranking):
        lines.append(f"[Changed in many: {widespread}.]")
    unjudged = {f"lack {label_name(by)}": len(result) - len(every), "have too few samples": len(every) - len(changes)}
    lines += [f"[Not ranked: {count:,} series that {why}.]" for why, count in unjudged.items() if count]
    return "\n".join(lines)


def _series(found: Json, by: str) -> Series:
    labels = found["metric"]
    lineage = selector({name: value for name, value in labels.items() if name not in _OF_ONE_POD})
    return Series(selector(labels), labels[by], labels.get("__name__", "the query"), found["samples"], lineage)


def _places(ranking: Sequence[Ranked], by: str, sampling: _Sampling) -> list[str]:
    places: list[str] = []
    room = _RANKING_CHARS
    for place, ranked in enumerate(ranking[:_MOST_GROUPS], 1):
        clear = _clear(ranked)
        name = shorten(f"{label_name(by)}={quoted(ranked.group)}", _NAME_CHARS)
        verdict = f"{len(clear):,} of {len(ranked.changes):,} metrics changed" if clear else "no clear change"
        figures = [_figures(change, sampling) for change in (clear or ranked.changes[:1])[:_MOST_SERIES_EACH]]
        entry = "\n  ".join([f"{place}. {name}: {verdict}", *figures])
        if (room := room - len(entry) - 1) < 0:
            break
        places.append(entry)
    if rest := ranking[len(places) :]:
        places.append(f"[{len(rest):,} more are left out, {sum(bool(_clear(r)) for r in rest):,} with a clear change.]")
    return places


def _clear(ranked: Ranked) -> list[Change]:
    return [change for change in ranked.changes if change.strength >= CLEAR]


def _figures(change: Change, sampling: _Sampling) -> str:
    name, onset = shorten(change.series.name, _NAME_CHARS), sampling.time_of(change.onset)
    if change.kind == "started":
        return f"{name} is new at {onset}, and ends at {change.level_after:.4g}"
    if change.kind == "stopped":
        return f"{name} has no values from {onset}, after {change.level_after:.4g}"
    per, unit = (sampling.step, "/s") if change.kind == "counter" else (1, "")
    figures = statistics.median(change.before), min(change.before), max(change.before), change.level_after
    usual, low, high, level = (f"{figure / per:.4g}" for figure in figures)
    return f"{name} {usual}{unit} ({low} to {high}) -> {level}{unit} from {onset}, {change.strength:.3g}x its noise"


def _widespread(ranking: Sequence[Ranked]) -> str:
    """The ranking discounts these, yet one of them may be the fault."""
    counts = Counter(change.signal for ranked in ranking for change in _clear(ranked))
    commonest = [(signal, count) for signal, count in counts.most_common(_MOST_WIDESPREAD) if count > 2]
    return ", ".join(f"{shorten(signal, 120)} in {count:,}" for signal, count in commonest)
