"""The arguments that every log tool takes, and the one way in which they filter, add context and fold.

A tool reads lines, writes each with `log_line`, and hands them to `LogView.show` off the event loop.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from app.domain.json_types import Json
from app.evidence.logs.entries import Entry, entries_of
from app.evidence.logs.excerpts import excerpt
from app.evidence.logs.folding import fold
from app.tools.tool import NOTHING_FOUND, InvalidArguments
from app.toolsets.builtin.lines import CONTAINS, has_any
from app.toolsets.builtin.operations import boolean, integer, text
from app.toolsets.builtin.times import duration

LOG_ARGUMENTS = {
    "contains": CONTAINS,
    "context": integer("With contains, also this many entries before and after each match", 0, 50),
    "patterns": boolean("Show each kind of line once, with its count, severe and rare first. Start with this"),
    "compare": text("Patterns, marking the kinds that the same range lacked this long before, such as 1h or 1d"),
}
_PATTERNS_CHARS = 20_000


def log_line(time: str, source: int | None, message: str) -> str:
    """`time` is RFC 3339 in UTC. Sources, such as pods, are numbered if there are several."""
    return f"{time} {message}" if source is None else f"{time} [{source}] {message}"


@dataclass(frozen=True)
class LogView:
    """How a call wants a log to be shown."""

    limit: int
    earliest: bool = False
    contains: str = ""
    context: int = 0
    patterns: bool = False
    # How long before the range lies the one to compare it with.
    compare_seconds: int = 0

    @classmethod
    def of(cls, arguments: Json, default_limit: int) -> "LogView":
        compare = duration(arguments.get("compare", "0"))
        view = cls(
            limit=arguments.get("limit", default_limit),
            earliest=arguments.get("earliest", False),
            contains=arguments.get("contains", ""),
            context=arguments.get("context", 0),
            patterns=arguments.get("patterns", False) or compare > 0,
            compare_seconds=compare,
        )
        if view.context and not (view.contains or view.patterns):
            raise InvalidArguments("context surrounds the matches of contains, so give the text to find there")
        return view

    def show(self, lines: Iterable[str], searched: str, earlier: Iterable[str] | None = None) -> str:
        """`searched` names the logs and the time that were read. `earlier` holds the lines to compare with."""
        entries = entries_of(lines)
        matches = self._matches(entries)
        before = None if earlier is None else self._matches(entries_of(earlier))
        if not matches:
            found = f"no lines in {searched}."
            if entries:
                found = f"of {len(entries):,} entries in {searched}, none contains {self.contains!r}."
            return f"{NOTHING_FOUND} {found}" + (f" The earlier range has {len(before):,}." if before else "")
        if not self.patterns:
            return excerpt(entries, matches, self.limit, context=self.context, earliest=self.earliest)
        if before == []:
            return f"{fold(matches, _PATTERNS_CHARS).text}\n[The earlier range has no such lines to compare with.]"
        return fold(matches, _PATTERNS_CHARS, earlier=before).text

    def _matches(self, entries: list[Entry]) -> list[Entry]:
        is_wanted = has_any(self.contains)
        return [entry for entry in entries if is_wanted(entry.text)]
