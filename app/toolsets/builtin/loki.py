"""LogQL queries against Loki."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from app.config.builtin import LokiConfig
from app.domain.json_types import Json
from app.tools.tool import Toolset
from app.toolsets.builtin.lines import CONTAINS, cut_line, narrowed
from app.toolsets.builtin.operations import Operation, Operations, Prepared, boolean, integer, object_schema, text
from app.toolsets.builtin.query_server import QueryServer, labels_path
from app.toolsets.builtin.series import STEP, selector, step_seconds, summarise_range
from app.toolsets.builtin.times import END, START, Window, iso
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Look up labels before you query. A query needs a stream selector; narrow it with filters: {app="api"} |= "error". \
To see when errors began, count them: sum(count_over_time({app="api"} |= "error" [5m]))."""
_API = "loki/api/v1"
_DEFAULT_LINES = 100
_MAX_NAMES = 300
_MAX_SERIES = 20


class _Loki:
    def __init__(self, server: QueryServer, max_lines: int) -> None:
        self._server = server
        self._max_lines = max_lines
        self._default_lines = min(_DEFAULT_LINES, max_lines)

    def operations(self) -> list[Operation]:
        query = {
            "query": text("LogQL"),
            "start": START,
            "end": END,
            "limit": integer(f"Most lines. Default: {self._default_lines}", 1, self._max_lines),
            "earliest": boolean("Take the range's first lines instead of its last"),
            "step": STEP,
        }
        labels = {
            "label": text("List this label's values"),
            "match": text('Only streams that match this selector, such as {app="api"}'),
            "contains": CONTAINS,
            "start": START,
            "end": END,
        }
        return [
            Operation("query", "Search logs, or compute series from them.", object_schema(query, "query"), self._query),
            Operation("labels", "List label names, or one label's values.", object_schema(labels), self._labels),
        ]

    def _query(self, arguments: Json) -> Prepared:
        query, window = arguments["query"], Window.of(arguments)
        step, limit = step_seconds(arguments, window), arguments.get("limit", self._default_lines)

        def render(reply: Json) -> str:
            if reply["data"]["resultType"] == "streams":
                return _log_lines(reply["data"]["result"], limit)
            return summarise_range(reply, query, window, step, _MAX_SERIES)

        direction = "forward" if arguments.get("earliest") else "backward"
        parameters = {"query": query, **_range(window), "step": step, "limit": limit, "direction": direction}
        return self._server.get(f"{_API}/query_range", parameters, render)

    def _labels(self, arguments: Json) -> Prepared:
        return self._server.get(
            labels_path(_API, arguments.get("label")),
            {"query": arguments.get("match"), **_range(Window.of(arguments))},
            lambda reply: narrowed(reply.get("data") or [], _MAX_NAMES, arguments.get("contains", "")),
        )


def _range(window: Window) -> dict[str, str]:
    return {"start": iso(window.start, "milliseconds"), "end": iso(window.end, "milliseconds")}


def _log_lines(streams: Sequence[Json], limit: int) -> str:
    """One timeline, oldest first. Labels are given once per stream, and those that all share only once."""
    entries = [(int(at), number, line) for number, stream in enumerate(streams, 1) for at, line, *_ in stream["values"]]
    if not entries:
        return ""
    shared = dict(sorted(set.intersection(*(set(stream["stream"].items()) for stream in streams))))
    lines = [f"Labels: {selector(shared)}"]
    several = len(streams) > 1
    for number, stream in enumerate(streams if several else [], 1):
        own = {name: value for name, value in stream["stream"].items() if name not in shared}
        lines.append(cut_line(f"[{number}] {selector(own)}"))
    for at, number, line in sorted(entries, key=lambda entry: entry[0]):
        source = f" [{number}]" if several else ""
        lines.append(f"{iso(at / 1e9, 'milliseconds')}{source} {cut_line(line.rstrip())}")
    if len(entries) >= limit:
        lines.append(f"[The limit of {limit} lines was reached. Narrow the query or the range to see others.]")
    return "\n".join(lines)


@asynccontextmanager
async def open_toolset(config: LokiConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        server = QueryServer(config, http_client)
        yield Operations(
            "loki",
            config,
            _Loki(server, config.max_lines).operations(),
            instructions=_GUIDANCE,
            definition=f"{config.url} {config.tenant}",
            probe=server.get(f"{_API}/labels", {}, str),
        )
