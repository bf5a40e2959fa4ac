"""PromQL queries, and what a Prometheus knows of its metrics, rules, alerts and targets."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from app.config.builtin import PrometheusConfig
from app.domain.json_types import Json
from app.tools.tool import Toolset
from app.toolsets.builtin.lines import CONTAINS, narrowed
from app.toolsets.builtin.operations import Operation, Operations, Prepared, object_schema, text
from app.toolsets.builtin.query_server import QueryServer, labels_path
from app.toolsets.builtin.series import STEP, peak, points_of, selector, step_seconds, summarise_range
from app.toolsets.builtin.times import END, START, Window, iso, moment
from app.toolsets.http_client import open_http_client

_GUIDANCE = """\
Look up metric names and labels before you query; do not guess them. Use a range query to see when something changed. \
Take rate() of counters, and aggregate with sum by (...) or topk, since only {max_series} series are shown. An alert's \
rule gives the expression behind it. No data is not zero: check that the target is up."""
_MAX_NAMES = 300
_MAX_ROWS = 100
_QUERY = text("PromQL")
_MATCH = text('Only series that match this selector, such as {job="api"}')
_FILTERED = object_schema({"contains": CONTAINS})


class _Prometheus:
    def __init__(self, server: QueryServer, max_series: int) -> None:
        self._server = server
        self._max_series = max_series

    def operations(self) -> list[Operation]:
        return [
            Operation(
                "query",
                "Evaluate PromQL at one time. Highest values first.",
                object_schema({"query": _QUERY, "time": text("RFC 3339 time, or how long ago. Default: now")}, "query"),
                self._query,
            ),
            Operation(
                "query_range",
                "Evaluate PromQL over a range. Gives each series' min, max, mean and a few [unix time, value] points.",
                object_schema({"query": _QUERY, "start": START, "end": END, "step": STEP}, "query"),
                self._query_range,
            ),
            Operation(
                "metrics",
                "List metric names.",
                object_schema({"contains": CONTAINS, "match": _MATCH}),
                lambda arguments: self._labels({**arguments, "label": "__name__"}),
            ),
            Operation(
                "labels",
                "List label names, or one label's values.",
                object_schema({"label": text("List this label's values"), "match": _MATCH, "contains": CONTAINS}),
                self._labels,
            ),
            Operation("rules", "List alerting and recording rules with their expressions.", _FILTERED, self._rules),
            Operation("alerts", "List firing and pending alerts.", _FILTERED, self._alerts),
            Operation("targets", "List scrape targets and their errors, unhealthy first.", _FILTERED, self._targets),
        ]

    def _query(self, arguments: Json) -> Prepared:
        at = iso(moment(arguments["time"], time.time()), "milliseconds") if "time" in arguments else None
        return self._server.get("api/v1/query", {"query": arguments["query"], "time": at}, self._instant)

    def _instant(self, reply: Json) -> str:
        result = reply["data"]["result"]
        if reply["data"]["resultType"] in ("scalar", "string"):
            return str(result[1])
        ranked = sorted(result, key=lambda series: peak(points_of(series)), reverse=True)
        warnings = [f"Warning: {warning}" for warning in reply.get("warnings", [])]
        return "\n".join([*warnings, narrowed(map(_sample_line, ranked), self._max_series)])

    def _query_range(self, arguments: Json) -> Prepared:
        query, window = arguments["query"], Window.of(arguments)
        step = step_seconds(arguments, window)
        return self._server.get(
            "api/v1/query_range",
            {"query": query, "start": iso(window.start), "end": iso(window.end), "step": step},
            lambda reply: summarise_range(reply, query, window, step, self._max_series),
        )

    def _labels(self, arguments: Json) -> Prepared:
        return self._server.get(
            labels_path("api/v1", arguments.get("label")),
            {"match[]": arguments.get("match")},
            lambda reply: narrowed(reply["data"] or [], _MAX_NAMES, arguments.get("contains", "")),
        )

    def _rules(self, arguments: Json) -> Prepared:
        return self._server.get("api/v1/rules", {}, lambda reply: _rows(_rule_lines(reply["data"]), arguments))

    def _alerts(self, arguments: Json) -> Prepared:
        return self._server.get("api/v1/alerts", {}, lambda reply: _rows(_alert_lines(reply["data"]), arguments))

    def _targets(self, arguments: Json) -> Prepared:
        return self._server.get(
            "api/v1/targets", {"state": "active"}, lambda reply: _rows(_target_lines(reply["data"]), arguments)
        )


def _rows(lines: Iterator[str], arguments: Json) -> str:
    return narrowed((" ".join(line.split()) for line in lines), _MAX_ROWS, arguments.get("contains", ""))


def _sample_line(series: Json) -> str:
    if "value" in series:
        return f"{selector(series['metric'])} {series['value'][1]}"
    points = points_of(series)
    return f"{selector(series['metric'])} {points[-1][1]} (the last of {len(points)} samples, peak {peak(points)})"


def _rule_lines(data: Json) -> Iterator[str]:
    for group in data["groups"]:
        for rule in group["rules"]:
            line = f"{rule['type']} {rule['name']} in {group['name']}: {rule['query']}"
            if rule["type"] == "alerting":
                line += f" for {rule['duration']}s is {rule['state']} {selector(rule.get('annotations') or {})}"
            yield f"{line} error: {rule['lastError']}" if rule.get("lastError") else line


def _alert_lines(data: Json) -> Iterator[str]:
    for alert in sorted(data["alerts"], key=lambda alert: alert["state"] != "firing"):
        labels, annotations = selector(alert["labels"]), selector(alert.get("annotations") or {})
        yield f"{alert['state']} since {alert.get('activeAt')} {labels} value {float(alert['value']):g} {annotations}"


def _target_lines(data: Json) -> Iterator[str]:
    for target in sorted(data["activeTargets"], key=lambda target: target["health"] == "up"):
        yield f"{target['health']} {selector(target['labels'])} {target['lastError']}"


@asynccontextmanager
async def open_toolset(config: PrometheusConfig) -> AsyncIterator[Toolset]:
    async with open_http_client() as http_client:
        server = QueryServer(config, http_client)
        yield Operations(
            "prometheus",
            config,
            _Prometheus(server, config.max_series).operations(),
            instructions=_GUIDANCE.format(max_series=config.max_series),
            definition=f"{config.url} {config.tenant}",
            probe=server.get("api/v1/query", {"query": "1"}, str),
        )
