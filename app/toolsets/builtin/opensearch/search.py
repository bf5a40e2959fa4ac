"""One call of `opensearch_logs`: reads as many pages as it needs, and shows them."""

import asyncio
import time
from dataclasses import dataclass, field

from app.domain.json_types import Json
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.lines import has_any
from app.toolsets.builtin.logs import LogView
from app.toolsets.builtin.opensearch.documents import Record, Timeline, record_of
from app.toolsets.builtin.opensearch.indices import Indices, gaps_in
from app.toolsets.builtin.operations import Prepared
from app.toolsets.builtin.query_server import Query, QueryFailed, prepared, with_notes
from app.toolsets.builtin.times import Window, iso

DEFAULT_LINES = 100
_MOST_PAGES = 20
_MOST_RECORDS = 50_000
_MOST_CHARS = 16_000_000
# Of the call's timeout, for each of the two ranges that a call may read.
_READING_SHARE = 0.3


@dataclass
class _Reading:
    """What has been read of one range, in the order of reading."""

    window: Window
    records: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    total: int = 0
    chars: int = 0
    is_whole: bool = False


class Search:
    """A query with its range and view. A filter or a fold reads page after page; any other call reads one."""

    def __init__(self, indices: Indices, arguments: Json) -> None:
        self._indices, config = indices, indices.config
        self._query, self._window = arguments.get("query"), Window.of(arguments)
        self._view = LogView.of(arguments, min(DEFAULT_LINES, config.max_lines))
        scans = self._view.patterns or self._view.contains
        self._page_size, self._pages = (config.max_lines, _MOST_PAGES) if scans else (self._view.limit, 1)

    def prepared(self) -> Prepared:
        return prepared(self._page(_Reading(self._window)), self._answer)

    def _page(self, reading: _Reading) -> Query:
        """Goes on from the millisecond of the last record, less those read in it. The server keeps no cursor."""
        order, rest = "asc" if self._view.earliest else "desc", []
        if reading.records:
            edge = reading.records[-1].nanoseconds // 10**6
            seen = [record.id for record in reading.records if record.nanoseconds // 10**6 == edge]
            beyond = self._indices.between(**({"gte": edge} if self._view.earliest else {"lt": edge + 1}))
            again = {"bool": {"filter": [{"ids": {"values": seen}}, self._indices.between(gte=edge, lt=edge + 1)]}}
            rest = [beyond, {"bool": {"must_not": again}}]
        by_time = {"order": order, "numeric_type": "date_nanos", "unmapped_type": "date"}
        body = {
            "query": self._indices.matching(self._query, reading.window, rest),
            # `_doc` keeps the lines of one instant, as those of a stack trace often are, in the order of their arrival.
            "sort": [{self._indices.config.time_field: by_time}, {"_doc": order}],
            "size": self._page_size,
            "track_total_hits": not reading.records,
        }
        return self._indices.search(body)

    async def _answer(self) -> str:
        reading, earlier = await self._read(self._window), None
        if shift := self._view.compare_seconds:
            earlier = await self._read(self._window.earlier_by(shift))
        if reading.records:
            shown = await asyncio.to_thread(self._show, reading, earlier)
        else:
            shown = await self._indices.why_empty(self._query, self._window)
            shown += f" The earlier range has {earlier.total:,}." if earlier else ""
        return with_notes(shown, list(dict.fromkeys([*reading.notes, *(earlier.notes if earlier else ())])))

    async def _read(self, window: Window) -> _Reading:
        reading = _Reading(window)
        deadline = time.monotonic() + self._indices.config.timeout_seconds * _READING_SHARE
        for _ in range(self._pages):
            try:
                await self._indices.ask(self._page(reading), lambda reply: self._take_in(reply, reading))
            except QueryFailed as error:
                if not reading.records:
                    raise
                reading.notes.append(f"A further page could not be read: {str(error)[:300]}")
                break
            is_full = reading.chars > _MOST_CHARS or len(reading.records) >= _MOST_RECORDS
            if reading.is_whole or is_full or time.monotonic() > deadline:
                break
        return reading

    def _take_in(self, reply: Json, reading: _Reading) -> None:
        page = [record_of(hit, self._indices.config) for hit in reply["hits"]["hits"]]
        reading.total = reading.total if reading.records else reply["hits"]["total"]["value"]
        reading.records += page
        reading.chars += sum(record.chars for record in page)
        reading.notes += gaps_in(reply)
        reading.is_whole = len(page) < self._page_size or len(reading.records) == reading.total

    def _show(self, reading: _Reading, earlier: _Reading | None) -> str:
        timeline = Timeline([*reading.records, *(earlier.records if earlier else ())], has_any(self._view.contains))
        before = self._lines(timeline, earlier) if earlier else None
        searched = " ".join(filter(None, (str(self._indices), self._query, self._covered(reading))))
        shown = self._view.show(self._lines(timeline, reading), searched, before)
        lines = [shown] if shown.startswith(NOTHING_FOUND) else [*timeline.legend(shown), shown]
        if not reading.is_whole:
            advice = "Narrow the query or the range" + (", or ask for patterns," if self._pages == 1 else "")
            lines.append(
                f"[Only {len(reading.records):,} of {reading.total:,} matching entries were read, those "
                f"{self._covered(reading)}. {advice} to see the rest.]"
            )
        if earlier:
            caution = "" if earlier.is_whole else " That is only part of the earlier range, so NEW may be wrong."
            lines.append(f"[Compared with {len(earlier.records):,} entries {self._covered(earlier)}.{caution}]")
        return "\n".join(lines)

    def _lines(self, timeline: Timeline, reading: _Reading) -> list[str]:
        return timeline.lines(reading.records if self._view.earliest else reversed(reading.records))

    def _covered(self, reading: _Reading) -> str:
        if reading.is_whole:
            return str(reading.window)
        edge = iso(reading.records[-1].nanoseconds // 10**6 / 1000, "milliseconds")
        start, end = iso(reading.window.start), iso(reading.window.end)
        return f"from {start} to {edge}" if self._view.earliest else f"from {edge} to {end}"
