"""Cuts a list of names, alerts or targets so that no kind of row goes unseen, and says what was left out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from app.evidence.standouts import turns
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.lines import cut_line, has_any

_MAX_NAMES = 300
_MOST_GROUPS_NAMED = 12
_GROUP_CHARS = 100


@dataclass(frozen=True)
class Row:
    """One line of a list."""

    line: str
    # Rows that tell the same story, such as one alert on many pods. The groups take turns at the room.
    group: str
    # No row is shown while one with a lower number is left out.
    rank: int = 0


def listing(rows: Iterable[Row], limit: int, what: str, contains: str = "", *, prefer_last: bool = False) -> str:
    """`what` names the rows, in the plural. Of each group the first are kept, or the last."""
    every, is_wanted = sorted(rows, key=lambda row: row.rank), has_any(contains)
    wanted = [row for row in every if is_wanted(row.line)]
    if not every:
        return f"{NOTHING_FOUND} there are no {what}."
    if not wanted:
        return f"{NOTHING_FOUND} of {len(every):,} {what}, none contains {contains!r}."
    step = -1 if prefer_last else 1
    turn = turns(row.group for row in wanted[::step])[::step]
    order = sorted(range(len(wanted))[::step], key=lambda index: (wanted[index].rank, turn[index]))
    lines = [cut_line(wanted[index].line.replace("\n", " ").strip()) for index in sorted(order[:limit])]
    if rest := [wanted[index] for index in sorted(order[limit:])]:
        lines.append(f"[{limit} of {len(wanted):,} {what}. Left out: {_tally(rest)}. Filter to see them.]")
    return "\n".join(lines)


def name_listing(names: Iterable[str], what: str, contains: str = "") -> str:
    """Names that begin with the same word are a group."""
    rows = (Row(name, name.replace("-", "_").partition("_")[0] + "*") for name in names)
    return listing(rows, _MAX_NAMES, what, contains)


def _tally(rows: Sequence[Row]) -> str:
    counts = list(Counter(row.group for row in rows).items())
    parts = [f"{count:,} of {group[:_GROUP_CHARS]}" for group, count in counts[:_MOST_GROUPS_NAMED]]
    if others := sum(count for _, count in counts[_MOST_GROUPS_NAMED:]):
        parts.append(f"{others:,} others")
    return ", ".join(parts)
