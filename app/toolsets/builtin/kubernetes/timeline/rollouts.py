"""Each revision of a workload, with how its pod template differs from the one before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from app.domain.json_types import Json
from app.evidence.differences import differences
from app.toolsets.builtin.kubernetes.objects import seconds_of, some_of
from app.toolsets.builtin.kubernetes.revisions import CAUSE, numbers_of, template_of
from app.toolsets.builtin.kubernetes.timeline.moment import Moment, named
from app.toolsets.builtin.kubernetes.writes.hiding import hide_in_message, masked, without_digests
from app.toolsets.builtin.kubernetes.writes.warnings import controller_of

_MOST_DIFFERENCES = 8
_CAUSE_CHARS = 300


def rollouts(records: Iterable[Json], *, with_namespace: bool, since: float = 0) -> Iterator[Moment]:
    """Those of one workload come in order."""
    histories: defaultdict[tuple[str, str], dict[int, Json]] = defaultdict(dict)
    for record in records:
        if (owner := controller_of(record)) and owner["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
            name = named(owner["kind"], record["metadata"] | owner, with_namespace=with_namespace)
            histories[name, owner["uid"]] |= dict.fromkeys(numbers_of(record), record)
    for (name, _), history in histories.items():
        numbers = sorted(history)
        for before, number in zip([None, *numbers], numbers, strict=False):
            at, how = _arrival(history[number], number)
            if at >= since:
                told = f"{name} revision {number}{how}{_change(history, before, number)}"
                yield Moment(at, told, f"{name} revisions")


def _arrival(record: Json, number: int) -> tuple[float, str]:
    """When the record took this number. That of a rollback is known only from the controller's last write to it."""
    metadata, numbers = record["metadata"], numbers_of(record)
    created = seconds_of(metadata["creationTimestamp"])
    entries = [entry for entry in metadata.get("managedFields", ()) if "time" in entry and "subresource" not in entry]
    written = max((seconds_of(entry["time"]) for entry in entries), default=created)
    if number != numbers[0]:
        return written, f" (a return to revision {numbers[0]}, at this time or before)"
    if record["kind"] == "ControllerRevision" and written > created:
        return written, " (a return to an earlier one)"
    return created, ""


def _change(history: dict[int, Json], before: int | None, number: int) -> str:
    new = template_of(history[number])
    old = {} if before is None else template_of(history[before])
    # `kubectl set env --record` writes the values into it.
    cause = hide_in_message(history[number]["metadata"].get("annotations", {}).get(CAUSE, ""), [old, new])
    said = f" (change-cause: {cause})" if 0 < len(cause) <= _CAUSE_CHARS else ""
    if before is None:
        images = some_of((each.get("image", "") for each in new.get("spec", {}).get("containers", ())), 5)
        return f"{said}, the {'first' if number == 1 else 'oldest that is kept'}: {images}"
    # The containers come before the labels and annotations that each release changes.
    found = sorted(differences(masked(old, new), masked(new, old)), key=lambda it: not it.path.startswith("spec.cont"))
    phrases = [without_digests(str(each)).removeprefix("spec.") for each in found[:_MOST_DIFFERENCES]]
    if rest := found[_MOST_DIFFERENCES:]:
        phrases.append(f"also {some_of((each.path.removeprefix('spec.') for each in rest), _MOST_DIFFERENCES)}")
    return f"{said}, against {before}: {'; '.join(phrases) or 'the same template'}"
