"""Traces from Jaeger, shown as the slow or failing path."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.config.builtin import QueryServerConfig
from app.domain.json_types import Json
from app.evidence.traces.outline import outline
from app.tools.tool import NOTHING_FOUND, Toolset
from app.toolsets.builtin.jaeger.search import DEFAULT_TRACES, REPLY_BYTES, SERVICES, Search
from app.toolsets.builtin.jaeger.spans import notes_of, traces_of
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.listing import name_listing
from app.toolsets.builtin.operations import Operation, Operations, Prepared, boolean, integer, object_schema, text
from app.toolsets.builtin.query_server import Query, QueryServer, with_notes
from app.toolsets.builtin.times import END, START
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Summarise the traces of the service that shows the symptom, then open one that the summary names. A span's own time is \
what none of its children covers, so it includes waiting and calls that are not traced. Traces are often sampled."""

_SERVICES = {"service": text("List this service's operations instead"), "contains": CONTAINS}
_TRACES = {
    "service": text("Traces with a span of this service, to which the other filters apply"),
    "operation": text("The span's name"),
    "tags": {"type": "object", "description": "Attributes that it has", "additionalProperties": {"type": "string"}},
    "errors_only": boolean("Only where it failed"),
    "min_duration": text("Its least length, such as 500ms or 2s"),
    "start": START,
    "end": END,
    "compare": text("Compare with the same range this long before, such as 1h or 1d"),
    "limit": integer(f"Most traces to read. Default: {DEFAULT_TRACES}", 1, 1_000),
}
_TRACE = {"trace_id": text("In hexadecimal", pattern="^[0-9A-Fa-f]{1,32}$")}


def _services(server: QueryServer, arguments: Json) -> Prepared:
    service = arguments.get("service")

    def render(reply: Json) -> str:
        names = {found["name"] if service else found for found in reply["data"] or ()}
        return name_listing(
            sorted(names), f"operations of {service}" if service else "services", arguments.get("contains", "")
        )

    return server.get(Query("api/operations", {"service": service}) if service else SERVICES, render)


def _trace(server: QueryServer, arguments: Json) -> Prepared:
    def render(reply: Json) -> str:
        shown = "\n".join(map(outline, traces_of(reply)))
        return with_notes(shown or f"{NOTHING_FOUND} the trace has no spans.", notes_of(reply))

    return server.get(Query(f"api/traces/{arguments['trace_id']}", {}, REPLY_BYTES, "The trace is too large."), render)


def _operations(server: QueryServer) -> list[Operation]:
    return [
        Operation(
            "services", "List the services that send traces.", object_schema(_SERVICES), partial(_services, server)
        ),
        Operation(
            "traces",
            "Summarise a service's traces: where failures begin, and where slow requests spend their time.",
            object_schema(_TRACES, "service"),
            lambda arguments: Search(server, arguments).prepared(),
        ),
        Operation(
            "trace",
            "Show one trace's slow and failing spans.",
            object_schema(_TRACE, "trace_id"),
            partial(_trace, server),
        ),
    ]


@asynccontextmanager
async def open_toolset(config: QueryServerConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        server = QueryServer(config, http_client, is_answer=lambda reply: isinstance(reply["data"], list | None))
        yield Operations(
            "jaeger",
            config,
            _operations(server),
            instructions=_GUIDANCE,
            definition=f"{config.url} {config.tenant}",
            probe=server.get(SERVICES, str),
        )
