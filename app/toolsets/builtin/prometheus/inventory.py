"""What a Prometheus knows of its metrics, labels, rules, alerts and targets."""

from collections.abc import Callable, Iterator
from functools import partial

from app.domain.json_types import Json
from app.toolsets.builtin.labels import list_labels
from app.toolsets.builtin.lines import CONTAINS
from app.toolsets.builtin.listing import Row, listing
from app.toolsets.builtin.operations import Operation, Prepared, object_schema, text
from app.toolsets.builtin.query_server import LARGE_REPLY_BYTES, Query, QueryServer
from app.toolsets.builtin.series import selector

_MAX_ROWS = 100
_MATCH = text('Only series that match this selector, such as {job="api"}')
_FILTERED = object_schema({"contains": CONTAINS})
_RULES = Query("api/v1/rules", {}, LARGE_REPLY_BYTES, "Query ALERTS for the rules that fire.")
_ALERTS = Query("api/v1/alerts", {}, LARGE_REPLY_BYTES, "Query count by (alertname) (ALERTS) instead.")
_STATES = {"firing": 1, "pending": 2}


def inventory_operations(server: QueryServer) -> list[Operation]:
    return [
        Operation(
            "metrics",
            "List metric names.",
            object_schema({"contains": CONTAINS, "match": _MATCH}),
            lambda arguments: _labels(server, {**arguments, "label": "__name__"}),
        ),
        Operation(
            "labels",
            "List label names, or one label's values.",
            object_schema({"label": text("List this label's values"), "match": _MATCH, "contains": CONTAINS}),
            partial(_labels, server),
        ),
        Operation(
            "rules",
            "List alerting and recording rules with their expressions, failing and firing first.",
            _FILTERED,
            partial(_list, server, _RULES, _rule_rows, "rules"),
        ),
        Operation(
            "alerts",
            "List firing and pending alerts.",
            _FILTERED,
            partial(_list, server, _ALERTS, _alert_rows, "firing or pending alerts"),
        ),
        Operation(
            "targets",
            "List scrape targets and their errors, unhealthy first.",
            object_schema({"contains": CONTAINS, "pool": text("Only this scrape pool, which is a job's name")}),
            partial(_targets, server),
        ),
    ]


def _labels(server: QueryServer, arguments: Json) -> Prepared:
    return list_labels(server, "api/v1", {"match[]": arguments.get("match")}, arguments)


def _list(
    server: QueryServer, query: Query, rows: Callable[[Json], Iterator[Row]], what: str, arguments: Json
) -> Prepared:
    return server.get(query, lambda reply: listing(rows(reply["data"]), _MAX_ROWS, what, arguments.get("contains", "")))


def _targets(server: QueryServer, arguments: Json) -> Prepared:
    pool = arguments.get("pool")
    advice = "Query up == 0 for the targets that are down, then give one's job as pool."
    query = Query("api/v1/targets", {"state": "active", "scrapePool": pool}, LARGE_REPLY_BYTES, advice, _slim_target)
    return _list(server, query, _target_rows, f"active targets in pool {pool}" if pool else "active targets", arguments)


def _slim_target(parsed: Json) -> Json:
    """A pod's discovered labels are nine tenths of the reply."""
    parsed.pop("discoveredLabels", None)
    return parsed


def _rule_rows(data: Json) -> Iterator[Row]:
    for group in data["groups"]:
        for rule in group["rules"]:
            line = f"{rule['type']} {rule['name']} in {group['name']}: {rule['query']}"
            if rule["type"] == "alerting":
                line += f" for {rule['duration']}s is {rule['state']} {selector(rule.get('annotations') or {})}"
            if rule.get("lastError"):
                yield Row(f"{line} error: {rule['lastError']}", f"failing in {group['name']}")
            else:
                yield Row(line, group["name"], _STATES.get(rule.get("state"), 3))


def _alert_rows(data: Json) -> Iterator[Row]:
    for alert in data["alerts"]:
        state, labels, annotations = alert["state"], alert["labels"], selector(alert.get("annotations") or {})
        line = f"{state} since {alert.get('activeAt')} {selector(labels)} value {float(alert['value']):g} {annotations}"
        yield Row(line, f"{state} {labels.get('alertname')}", _STATES.get(state, 3))


def _target_rows(data: Json) -> Iterator[Row]:
    for target in data["activeTargets"]:
        health, error = target["health"], target["lastError"]
        # What comes before the last colon names the target.
        cause = f" ({error.rpartition(': ')[2]})" if error else ""
        group = f"{health} in {target.get('scrapePool')}{cause}"
        yield Row(f"{health} {selector(target['labels'])} {error}", group, {"down": 0, "up": 2}.get(health, 1))
