"""Shows a log as its kinds of entry: each once, with a real example, its count and its last time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from app.evidence.logs.entries import Entry
from app.evidence.logs.kinds import Kind, by_novelty, kinds_of
from app.evidence.logs.wording import ERROR, FATAL, ROUTINE, WARNING
from app.redaction.hygiene import shorten

_LINE_CHARS = 600
_EXAMPLE_CHARS = 2_500
_FRAMES_AT_EACH_END = 3
_SOURCES_NAMED = 3
# For the heading, and the note on what is left out.
_NOTES_SIZE = 450
# A rarer kind may be missing by chance.
_GONE_FROM_COUNT = 10
_SEVERITIES = {FATAL: "fatal", ERROR: "error", WARNING: "warning", ROUTINE: "routine"}


@dataclass(frozen=True)
class Folded:
    """A log as its kinds."""

    text: str
    kinds: int
    # How many kinds after those shown did not fit.
    left_out: int


def fold(
    entries: Sequence[Entry],
    room: int,
    *,
    earlier: Sequence[Entry] | None = None,
    skip: int = 0,
    size: Callable[[str], int] = len,
    advice: str = "Filter to see them.",
) -> Folded:
    """Keeps within `room`, as `size` measures it, but shows one kind at least. `skip` pages through the rest.

    With an `earlier` log, marks the kinds that are new and adds those that have stopped. `advice` ends the note on what
    is left out, and may name the next page's `{skip}`.
    """
    kinds = kinds_of(entries, earlier or ())
    present = [kind for kind in kinds if kind.entries]
    gone = [kind for kind in kinds if not kind.entries and len(kind.earlier) >= _GONE_FROM_COUNT]
    name_sources = len({entry.source for entry in entries}) > 1
    ranked = by_novelty([*present, *gone])
    # The commonest says what the log mostly is, so it is never left out for being common.
    commonest = sorted(present, key=lambda kind: -len(kind.entries))[:1]
    candidates = list(dict.fromkeys([*ranked[:1], *commonest, *ranked]))[skip:]
    shown: dict[Kind, str] = {}
    room -= _NOTES_SIZE
    for kind in candidates:
        text = describe(kind, compared=earlier is not None, name_sources=name_sources)
        room -= size(text) + 1
        if room < 0 and shown:
            break
        shown[kind] = text
    lines = [_heading(entries, len(present)), *(shown[kind] for kind in [*present, *gone] if kind in shown)]
    if rest := candidates[len(shown) :]:
        lines.append(f"[Left out: {_tally(rest)}. {advice.replace('{skip}', str(skip + len(shown)))}]")
    return Folded("\n".join(lines), len(present), len(rest))


def describe(kind: Kind, *, compared: bool = False, name_sources: bool = False) -> str:
    if not kind.entries:
        return f"[GONE, {len(kind.earlier)}x earlier] {_example(kind.earlier[0])}"
    first, last = kind.entries[0], kind.entries[-1]
    facts = f"{len(kind.entries)}x"
    if compared:
        facts = f"{facts} ({len(kind.earlier)}x earlier)" if kind.earlier else f"NEW {facts}"
    if first is not last:
        sources = sorted({entry.source for entry in kind.entries}) if name_sources else []
        if sources:
            facts += f" in {''.join(sources)}" if len(sources) <= _SOURCES_NAMED else f" in {len(sources)} sources"
        facts += f", last {last.time}" if first.time and last.time else f", lines {first.number} to {last.number}"
    return f"[{facts}] {_example(first)}"


def _heading(entries: Sequence[Entry], kinds: int) -> str:
    times = [entry.time for entry in entries if entry.time]
    span = f", from {times[0]} to {times[-1]}" if times else ""
    return (
        f"[{len(entries):,} entries of {kinds:,} kinds{span}. Severe and rare kinds come first. "
        "Each shows its count, when it was last seen, and its first entry.]"
    )


def _tally(kinds: Sequence[Kind]) -> str:
    counts = Counter(kind.severity for kind in kinds)
    parts = ", ".join(f"{counts[level]:,} {name}" for level, name in _SEVERITIES.items() if counts[level])
    return f"{len(kinds):,} kinds ({parts}) with {sum(len(kind.entries) for kind in kinds):,} entries"


def _example(entry: Entry) -> str:
    """Of each run of indented lines, both ends: languages differ on which end holds the frame that failed."""
    lines: list[str] = []
    run: list[str] = []
    for line in [*entry.text.split("\n"), ""]:
        if line[:1].isspace():
            run.append(line)
            continue
        if (hidden := len(run) - 2 * _FRAMES_AT_EACH_END) > 1:
            run[_FRAMES_AT_EACH_END:-_FRAMES_AT_EACH_END] = [f"    [... {hidden} lines ...]"]
        lines += [*run, line]
        run = []
    return shorten("\n".join(shorten(line, _LINE_CHARS) for line in lines[:-1]), _EXAMPLE_CHARS)
