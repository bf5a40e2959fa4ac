"""LogQL queries against Loki."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.config.builtin import LokiConfig
from app.domain.json_types import Json
from app.tools.tool import Toolset
from app.toolsets.builtin.labels import list_labels
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.logs import LOG_ARGUMENTS
from app.toolsets.builtin.loki.search import API, DEFAULT_LINES, Search
from app.toolsets.builtin.operations import Operation, Operations, Prepared, boolean, integer, object_schema, text
from app.toolsets.builtin.query_server import Query, QueryServer, prepared
from app.toolsets.builtin.series import STEP
from app.toolsets.builtin.times import END, START, Window
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Look up labels before you query. A query needs a stream selector; narrow it with filters: {app="api"} |= "error". \
A filter drops the other lines of a stack trace, and the contains argument keeps them. \
To see when errors began, count them: sum(count_over_time({app="api"} |= "error" [5m]))."""
# Without it, Loki adds structured metadata to the labels, and so makes a stream of each line.
_HEADERS = {"X-Loki-Response-Encoding-Flags": "categorize-labels"}


def _operations(server: QueryServer, config: LokiConfig) -> list[Operation]:
    query = {
        "query": text("LogQL"),
        "start": START,
        "end": END,
        **LOG_ARGUMENTS,
        "limit": integer(f"Most lines. Default: {min(DEFAULT_LINES, config.max_lines)}", 1, config.max_lines),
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
    search = partial(_query, server, config)
    return [
        Operation("query", "Search logs, or compute series from them.", object_schema(query, "query"), search),
        Operation(
            "labels", "List label names, or one label's values.", object_schema(labels), partial(_labels, server)
        ),
    ]


def _query(server: QueryServer, config: LokiConfig, arguments: Json) -> Prepared:
    search = Search(server, config, arguments)
    return prepared(search.page(), search.answer)


def _labels(server: QueryServer, arguments: Json) -> Prepared:
    window = Window.of(arguments)
    return list_labels(server, API, {"query": arguments.get("match"), **window.as_parameters()}, arguments, str(window))


@asynccontextmanager
async def open_toolset(config: LokiConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        server = QueryServer(config, http_client, _HEADERS)
        yield Operations(
            "loki",
            config,
            _operations(server, config),
            instructions=_GUIDANCE,
            definition=f"{config.url} {config.tenant}",
            probe=server.get(Query(f"{API}/labels", {}), str),
        )
