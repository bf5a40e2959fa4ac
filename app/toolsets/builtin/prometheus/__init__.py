"""PromQL queries, and what a Prometheus knows of its metrics, rules, alerts and targets."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.config.builtin import PrometheusConfig
from app.tools.tool import Toolset
from app.toolsets.builtin.operations import Operations
from app.toolsets.builtin.prometheus.changes import changes_operation
from app.toolsets.builtin.prometheus.inventory import inventory_operations
from app.toolsets.builtin.prometheus.queries import query_operations
from app.toolsets.builtin.query_server import Query, QueryServer
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Look up metric names and labels before you query; do not guess them. Use a range query to see when something changed. \
Take rate() of counters, and aggregate with sum by (...) or topk, since only {max_series} series are shown. An alert's \
rule gives the expression behind it. No data is not zero: check that the target is up. When you know when the trouble \
began but not where, start with prometheus_changes."""


@asynccontextmanager
async def open_toolset(config: PrometheusConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        server = QueryServer(config, http_client)
        yield Operations(
            "prometheus",
            config,
            [*query_operations(server, config.max_series), changes_operation(server), *inventory_operations(server)],
            instructions=_GUIDANCE.format(max_series=config.max_series),
            definition=f"{config.url} {config.tenant}",
            probe=server.get(Query("api/v1/query", {"query": "1"}), str),
        )
