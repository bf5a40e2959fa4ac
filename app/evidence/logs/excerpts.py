"""Shows one end of a log, or of the entries that match, and says what stands out in the rest."""

from collections.abc import Sequence
from itertools import accumulate, takewhile

from app.evidence.logs.entries import Entry
from app.evidence.logs.folding import describe
from app.evidence.logs.kinds import by_novelty, kinds_of
from app.evidence.logs.wording import ROUTINE
from app.redaction.hygiene import shorten

_LINE_CHARS = 4_000
_MOST_STANDOUTS = 5


def with_context(entries: Sequence[Entry], matches: Sequence[Entry], context: int) -> list[Entry]:
    """The matches, each with up to `context` entries of its own source on either side."""
    matched = {entry.number for entry in matches}
    kept = set(matched)
    for direction in (entries, reversed(entries)):
        owed: dict[str, int] = {}
        for entry in direction:
            if entry.number in matched:
                owed[entry.source] = context
            elif owed.get(entry.source):
                owed[entry.source] -= 1
                kept.add(entry.number)
    return [entry for entry in entries if entry.number in kept]


def excerpt(entries: Sequence[Entry], matches: Sequence[Entry], limit: int, *, context: int, earliest: bool) -> str:
    """About `limit` lines from one end, in whole entries. With `context`, a line of `--` stands for what is skipped."""
    # Context must leave room for the match that it surrounds.
    wanted = with_context(entries, matches, min(context, (limit - 1) // 2))
    sizes = accumulate(len(entry.lines) for entry in (wanted if earliest else reversed(wanted)))
    count = max(1, sum(1 for _ in takewhile(lambda size: size <= limit, sizes)))
    shown = wanted[:count] if earliest else wanted[-count:]
    numbers = {entry.number for entry in shown}
    lines: list[str] = []
    skipped: set[str] = set()
    for entry in entries:
        if entry.number not in numbers:
            skipped.add(entry.source)
            continue
        if context and lines and entry.source in skipped:
            lines.append("--")
        skipped.discard(entry.source)
        lines += [shorten(line, _LINE_CHARS) for line in entry.lines]
    if rest := [entry for entry in matches if entry.number not in numbers]:
        lines += _what_is_left(rest, shown, len(matches), "first" if earliest else "last")
    return "\n".join(lines)


def _what_is_left(rest: Sequence[Entry], shown: Sequence[Entry], total: int, end: str) -> list[str]:
    """Names the severe kinds that only the rest has."""
    unseen = [kind for kind in kinds_of(rest, shown) if kind.entries and not kind.earlier]
    severe = by_novelty([kind for kind in unseen if kind.severity > ROUTINE])[:_MOST_STANDOUTS]
    note = f"[The {end} {total - len(rest):,} of {total:,} entries. Filter, or ask for patterns, to see the others."
    if unseen:
        note += f" They hold {len(unseen):,} further kinds{', such as:' if severe else '.'}"
    return [f"{note}]", *map(describe, severe)]
