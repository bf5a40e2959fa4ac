"""Logs in OpenSearch or Elasticsearch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.config.opensearch import OpenSearchConfig
from app.domain.json_types import Json
from app.tools.tool import Toolset
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.logs import LOG_ARGUMENTS
from app.toolsets.builtin.opensearch.counts import Count
from app.toolsets.builtin.opensearch.indices import Indices, field_types
from app.toolsets.builtin.opensearch.search import DEFAULT_LINES, Search
from app.toolsets.builtin.operations import Operation, Operations, Prepared, boolean, integer, object_schema, text
from app.toolsets.builtin.query_server import prepared
from app.toolsets.builtin.times import END, START
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Look up the logs' fields before you query them. The query runs on the server over the whole range, and contains only \
over the entries that were read, so narrow with the query first. Count by a field to see where and when errors began."""
_QUERY = text('Lucene syntax, such as level:error AND service:"api" AND status:>=500. Default: all', maxLength=4_000)
_MOST_FIELDS = 300


def _operations(indices: Indices) -> list[Operation]:
    most = indices.config.max_lines
    logs = {
        "query": _QUERY,
        "start": START,
        "end": END,
        **LOG_ARGUMENTS,
        "limit": integer(f"Most entries. Default: {min(DEFAULT_LINES, most)}", 1, most),
        "earliest": boolean("Take the range's first entries instead of its last"),
    }
    count = {
        "query": _QUERY,
        "start": START,
        "end": END,
        "by": text("Count each value of this field apart", pattern=r"^[^*,]*$", maxLength=300),
    }
    fields = object_schema({"contains": CONTAINS})
    return [
        Operation("logs", "Search logs.", object_schema(logs), lambda given: Search(indices, given).prepared()),
        Operation(
            "count",
            "Count log entries over time.",
            object_schema(count),
            lambda given: Count(indices, given).prepared(),
        ),
        Operation("fields", "List the logs' fields, with their types.", fields, partial(_fields, indices)),
    ]


def _fields(indices: Indices, arguments: Json) -> Prepared:
    def render(reply: Json) -> str:
        rows = (Row(f"{name}: {kind}", name.partition(".")[0]) for name, kind in field_types(reply).items())
        return listing(rows, _MOST_FIELDS, f"fields in {indices}", arguments.get("contains", ""))

    query = indices.field_query("*")
    return prepared(query, lambda: indices.ask(query, render))


@asynccontextmanager
async def open_toolset(config: OpenSearchConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        indices = Indices(config, http_client)
        yield Operations(
            config.type or "opensearch",
            config,
            _operations(indices),
            instructions=_GUIDANCE,
            definition=f"{config.url} {indices}",
            probe=prepared(indices.field_query(config.time_field), indices.check_time_field),
        )
