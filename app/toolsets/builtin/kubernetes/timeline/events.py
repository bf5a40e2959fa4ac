"""Warnings, and the few normal events that tell of a change. Those that say the same of like objects are one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from app.domain.json_types import Json
from app.toolsets.builtin.kubernetes.objects import seconds_of, some_of
from app.toolsets.builtin.kubernetes.timeline.moment import Moment, named
from app.toolsets.builtin.times import Window, iso

# Scaling leaves no time in an object's managed fields.
_CHANGES = {"ScalingReplicaSet", "SuccessfulRescale", "NodeNotReady", "NodeReady", "Preempted", "TaintManagerEviction"}
# Ids, addresses and durations, but no number short enough to be a status or an exit code.
_VARYING = re.compile(r"\b(?!\d{1,3}\b(?![.:]\d))[\w.:-]{0,80}\d[\w.:-]{0,80}")
_NAMES = 3


def happenings(events: Iterable[Json], *, with_namespace: bool, within: Window | None = None) -> Iterator[Moment]:
    alike: defaultdict[tuple[str, ...], list[Json]] = defaultdict(list)
    for event in events:
        first, last = _times(event)
        is_told = event.get("type") == "Warning" or event.get("reason") in _CHANGES
        if is_told and (within is None or (first <= within.end and last >= within.start)):
            alike[_likeness(event)].append(event)
    return (_moment(each, with_namespace) for each in alike.values())


def _likeness(event: Json) -> tuple[str, ...]:
    about = event["involvedObject"]
    if event.get("type") != "Warning":
        return (event["metadata"]["uid"],)
    name = about.get("name", "")
    # The pods of one owner differ only after the last dash.
    family = name.rpartition("-")[0] or name if about.get("kind") == "Pod" else name
    wording = _VARYING.sub("", event.get("message", "")[:1_000].replace(name, ""))
    return about.get("namespace", ""), about.get("kind", ""), family, event.get("reason", ""), wording


def _times(event: Json) -> tuple[float, float]:
    """The older events API and the newer keep them in different fields."""
    first = event.get("firstTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    last = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or first
    return seconds_of(first), seconds_of(last)


def _moment(events: Sequence[Json], with_namespace: bool) -> Moment:
    latest = max(events, key=lambda event: _times(event)[1])
    first, last = min(_times(event)[0] for event in events), _times(latest)[1]
    count = sum((event.get("series") or event).get("count") or 1 for event in events)
    objects = (event["involvedObject"] for event in events)
    names = some_of((named(it.get("kind", ""), it, with_namespace=with_namespace) for it in objects), _NAMES)
    what = f"{'Warning ' if latest.get('type') == 'Warning' else ''}{latest.get('reason', '')}"
    repeats = f" ({count:,}x, last {iso(last)})" if count > 1 else ""
    return Moment(first, f"{names} {what}{repeats}: {' '.join(latest.get('message', '').split())}", what, last)
