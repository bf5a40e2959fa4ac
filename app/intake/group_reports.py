"""Reports several alerts of one group to the model, in bounded space."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from app.domain.json_types import Json
from app.intake.alert_titles import telling_labels
from app.intake.alertmanager import Alert, bounded
from app.investigations.issues import DATA, Issue, fenced
from app.redaction.hygiene import shorten

_LIST_CHARS = 16_000
_JOINING_CHARS = 3_000
# After so many additions to one turn, each further one is only a few lines.
_FULL_ADDITIONS = 8
_LATE_JOINING_CHARS = 400
_NOTE_CHARS = 500
_LINE_CHARS = 2_500
_VALUES_COUNTED = 5


def group_issue(group_id: str, alerts: Sequence[Alert], *, taken_earlier: int, truncated: int) -> Issue:
    """Runbook rules see each alert as if it had come alone."""
    members = [alert.facts for alert in alerts]
    counts = {"other_alerts_of_the_group_in_earlier_investigations": taken_earlier, "alerts_not_sent": truncated}
    context: Json = {key: count for key, count in counts.items() if count}
    if len(alerts) == 1:
        alone = alerts[0].issue()
        return replace(alone, id=group_id, context={**alone.context, **context}, members=members)
    labels, notes = _shared(alert.labels for alert in alerts), _shared(alert.annotations for alert in alerts)
    first = alerts[0].issue()
    names = Counter(member.name for member in members)
    links = {f"first_{key}": value for key, value in first.context.items() if key.endswith("_url")}
    others = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return Issue(
        title=names.most_common(1)[0][0] + others,
        description="These alerts fire together. Each line has what one does not share with the rest.\n"
        + _listing(alerts, labels, notes, _LIST_CHARS),
        source=first.source,
        subject={"labels": bounded(labels)},
        context=({"annotations": bounded(notes)} if notes else {}) | links | context,
        id=group_id,
        detail=", ".join(filter(None, [f"{len(alerts)} alerts", telling_labels(labels, group_id)])),
        members=members,
    )


def joining_report(alerts: Sequence[Alert], additions_so_far: int) -> str:
    chars = _JOINING_CHARS if additions_so_far < _FULL_ADDITIONS else _LATE_JOINING_CHARS
    return (
        f"More alerts have joined the group. Investigate them too. {DATA}\n\n{fenced(_listing(alerts, {}, {}, chars))}"
    )


def _shared(each: Iterable[Mapping[str, str]]) -> dict[str, str]:
    first, *others = each
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _listing(alerts: Sequence[Alert], labels: Mapping[str, str], notes: Mapping[str, str], chars: int) -> str:
    """Alerts of different names take turns, so that a flood of one does not crowd out another."""
    by_name = defaultdict(list)
    for alert in alerts:
        by_name[alert.labels.get("alertname")].append(alert)
    ordered = [alert for row in zip_longest(*by_name.values()) for alert in row if alert]
    lines: list[str] = []
    room = chars
    for alert in ordered:
        line = _line(alert, labels, notes)
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    if rest := ordered[len(lines) :]:
        lines.append(f"{len(rest)} more are not listed. Their labels: {shorten(_tally(rest, labels), chars // 2)}")
    return "\n".join(lines)


def _line(alert: Alert, labels: Mapping[str, str], notes: Mapping[str, str]) -> str:
    facts = {
        "labels": _own(alert.labels, labels),
        "firing_since": alert.starts_at.isoformat(timespec="seconds"),
        "annotations": _own(alert.annotations, notes),
        "values": _own(alert.values, {}),
    }
    return shorten(json.dumps({key: value for key, value in facts.items() if value}, ensure_ascii=False), _LINE_CHARS)


def _own(pairs: Mapping[str, str], shared: Mapping[str, str]) -> dict[str, str]:
    return {key: shorten(value, _NOTE_CHARS) for key, value in pairs.items() if key not in shared}


def _tally(alerts: Sequence[Alert], shared: Mapping[str, str]) -> str:
    """For each label, how many values it has, and the counts of the commonest and the rarest."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for alert in alerts:
        for key, value in _own(alert.labels, shared).items():
            counts[key][value] += 1
    tallies = {}
    for key, values in counts.items():
        ranked = values.most_common()
        shown = dict(ranked[:_VALUES_COUNTED] + ranked[-_VALUES_COUNTED:])
        tallies[key] = shown | ({"other values": len(values) - len(shown)} if len(values) > len(shown) else {})
    return json.dumps(tallies, ensure_ascii=False)
