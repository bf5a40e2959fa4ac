"""One call of `jaeger_traces`: finds traces, and summarises them."""

import asyncio
from dataclasses import dataclass

import orjson

from app.domain.json_types import Json
from app.evidence.traces.summary import summarise
from app.evidence.traces.tree import Trace
from app.evidence.traces.wording import clock, counted
from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.jaeger.spans import notes_of, traces_of
from app.toolsets.builtin.listing import name_listing
from app.toolsets.builtin.operations import Prepared
from app.toolsets.builtin.query_server import Query, QueryFailed, QueryServer, prepared, with_notes
from app.toolsets.builtin.times import Window, duration

SERVICES = Query("api/services", {})
DEFAULT_TRACES = 100
# About 40,000 spans. Collecting the garbage of many more would hold the event loop.
REPLY_BYTES = 40_000_000
_FURTHER_TRACES = 20


@dataclass(frozen=True)
class _Found:
    """The traces of one reply, and what Jaeger said of them."""

    traces: list[Trace]
    notes: list[str]


class Search:
    """Jaeger gives only some of the matches, so a full reply is followed by searches for what it may have missed."""

    def __init__(self, server: QueryServer, arguments: Json) -> None:
        self._server, self._arguments, self._window = server, arguments, Window.of(arguments)
        self._limit = arguments.get("limit", DEFAULT_TRACES)
        self._shift = duration(arguments.get("compare", "0"))
        self._tags = {**arguments.get("tags", {}), **({"error": "true"} if arguments.get("errors_only") else {})}

    def prepared(self) -> Prepared:
        return prepared(self._query(self._window), self._answer)

    def _query(self, window: Window, tags: Json | None = None, **changes: str | int) -> Query:
        tags = self._tags | (tags or {})
        parameters = {
            "service": self._arguments["service"],
            "operation": self._arguments.get("operation"),
            "tags": orjson.dumps(tags).decode() if tags else None,
            "minDuration": self._arguments.get("min_duration"),
            "start": int(window.start * 1e6),
            "end": int(window.end * 1e6),
            "limit": self._limit,
        }
        return Query("api/traces", parameters | changes, REPLY_BYTES, "Ask for fewer traces.")

    async def _find(self, query: Query) -> _Found:
        return await self._server.ask(query, lambda reply: _Found(traces_of(reply), notes_of(reply)))

    async def _answer(self) -> str:
        found = await self._find(self._query(self._window))
        if not found.traces:
            return with_notes(await self._why_empty(), found.notes)
        before = self._window.earlier_by(self._shift)
        earlier = await self._find(self._query(before)) if self._shift else _Found([], [])
        lines = [self._heading(found.traces), await asyncio.to_thread(summarise, found.traces, earlier.traces)]
        if self._shift:
            lines.append(f"[Compared with {counted(len(earlier.traces), 'trace')} {before}.]")
        if len(found.traces) >= self._limit:
            lines += await self._missed(found.traces)
        return with_notes("\n".join(lines), list(dict.fromkeys([*found.notes, *earlier.notes])))

    def _heading(self, traces: list[Trace]) -> str:
        starts = [trace.root.start for trace in traces]
        heading = f"[{counted(len(traces), 'trace')}, from {clock(min(starts))} to {clock(max(starts))}."
        if len(traces) >= self._limit:
            heading += f" That is the limit, so the range {self._window} may hold more."
        return f"{heading}]"

    async def _missed(self, sample: list[Trace]) -> list[str]:
        """They are summarised apart, as they would distort the sample's figures."""
        service, operation = self._arguments["service"], self._arguments.get("operation")
        spans = (span for trace in sample for span in trace.spans if span.service == service)
        longest = max((span.duration for span in spans if operation in (None, span.operation)), default=0)
        searches = {
            "slower than any of those": self._query(self._window, minDuration=f"{longest + 1}us", limit=_FURTHER_TRACES)
        }
        if "error" not in self._tags:
            searches["with an error"] = self._query(self._window, {"error": "true"}, limit=_FURTHER_TRACES)
        lines, seen = [], {trace.id for trace in sample}
        for what, query in searches.items():
            try:
                found = (await self._find(query)).traces
            except QueryFailed as error:
                lines.append(f"[The search for further traces {what} failed: {str(error)[:300]}]")
                continue
            if fresh := [trace for trace in found if trace.id not in seen]:
                seen.update(trace.id for trace in fresh)
                count = f"{'At least ' if len(found) >= _FURTHER_TRACES else ''}{counted(len(fresh), 'further trace')}"
                lines += [f"[{count} in the range, {what}:]", await asyncio.to_thread(summarise, fresh)]
        return lines

    async def _why_empty(self) -> str:
        service = self._arguments["service"]
        known = await self._server.ask(SERVICES, lambda reply: sorted(reply["data"] or ()))
        if service not in known:
            return f"{NOTHING_FOUND} Jaeger knows no service {service!r}. It knows:\n{name_listing(known, 'services')}"
        given = self._query(self._window).given
        asked = "".join(f", {key} {given[key]}" for key in ("operation", "tags", "minDuration") if key in given)
        return f"{NOTHING_FOUND} no trace {self._window} has a span of {service}{asked}. Traces may be sampled."
