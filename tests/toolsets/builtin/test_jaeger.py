"""The `jaeger` toolset against a real Jaeger."""

import httpx
import pytest

from app.tools.tool import NOTHING_FOUND
from app.toolsets.builtin.jaeger.spans import traces_of
from tests.support.builtin import builtin, example
from tests.support.servers import running_jaeger
from tests.support.waiting import eventually

TEN = 1_772_359_200
HOUR = {"start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z"}
SLOW, FAILED = 63, 65


def checkout(number):
    """One request a minute from 09:00. `stock` and `pay` run at once, and a consumer outlasts the request."""
    queries, fails = (40 if number == SLOW else 2), number == FAILED
    spans = []

    def span(parent, service, name, start, length, **keys):
        times = {"timestamp": (TEN - 3600 + 60 * number + 1) * 10**6 + start * 1000, "duration": length * 1000}
        ids = {
            "traceId": f"{number + 1:016x}",
            "id": f"{len(spans) + 1:016x}",
            **({"parentId": parent} if parent else {}),
        }
        spans.append({**ids, "name": name, "localEndpoint": {"serviceName": service}, **times, **keys})
        return ids["id"]

    stock = 2 + 20 * queries
    root = span(
        None,
        "web",
        "POST /checkout",
        0,
        stock + 8,
        tags={"http.status_code": "502" if fails else "200"} | ({"error": "true"} if fails else {}),
    )
    reserve = span(root, "stock", "reserve", 4, stock)
    for index in range(queries):
        span(reserve, "stock", "SELECT items", 5 + 20 * index, 20, tags={"db.statement": "SELECT * FROM items"})
    charge = span(root, "pay", "charge", 4, 30, tags={"error": "true"} if fails else {})
    span(charge, "pay", "POST bank", 5, 25, tags={"error": "certificate has expired"} if fails else {})
    span(root, "mail", "send receipt", 6, 5_000, tags={"span.kind": "consumer"})
    return spans


@pytest.fixture(scope="module")
def server():
    with running_jaeger() as (client, collector):
        spans = [span for number in range(120) for span in checkout(number)]
        httpx.post(collector, json=spans, trust_env=False, timeout=60).raise_for_status()

        def stored():
            query = {"service": "web", "start": 1, "limit": 1000}
            return sum(len(trace["spans"]) for trace in client.get("/api/traces", params=query).json()["data"])

        eventually(lambda: stored() == len(spans))
        yield str(client.base_url)


@pytest.fixture
async def jaeger(server, monkeypatch):
    async with example("jaeger", monkeypatch, JAEGER_URL=server) as tools:
        yield tools


async def test_services_and_their_operations_are_listed(jaeger):
    assert await jaeger.text("services") == "mail\npay\nstock\nweb"
    assert await jaeger.text("services", service="pay") == "POST bank\ncharge"
    assert await jaeger.toolset.probe() is None


async def test_a_summary_names_where_a_failure_began_and_what_made_a_request_slow(jaeger):
    assert (await jaeger.text("traces", service="web", **HOUR)).splitlines() == [
        "[60 traces, from 2026-03-01T10:00:01Z to 2026-03-01T10:59:01Z.]",
        "web POST /checkout: 60 traces, 1 failed; median 50ms, longest 810ms",
        "  Failure in web POST /checkout > pay charge > pay POST bank: certificate has expired "
        "(1 trace, of which 1 failed; first at 2026-03-01T10:05:01Z in 0000000000000042)",
        "  1 took over 100ms, first at 2026-03-01T10:03:01Z, the longest 0000000000000040. "
        "Mean own time on the critical path, in the rest -> in these:",
        "    40ms in 2 spans -> 800ms in 40 spans: web POST /checkout > stock reserve > stock SELECT items",
    ]


async def test_what_the_limit_would_hide_is_searched_for(jaeger):
    text = await jaeger.text("traces", service="web", limit=10, **HOUR)
    sample, slower, failing = text.split("[1 further trace in the range, ")
    assert "That is the limit" in sample and "10 traces, 0 failed; median 50ms, longest 50ms" in sample
    assert slower.startswith("slower") and "800ms in 40 spans" in slower
    assert failing.startswith("with an error") and "certificate has expired" in failing


async def test_an_earlier_range_is_the_baseline(jaeger):
    text = await jaeger.text(
        "traces", service="web", start="2026-03-01T10:03:00Z", end="2026-03-01T10:04:00Z", compare="1h"
    )
    assert "Earlier: 1 trace, 0 failed; median 50ms" in text and "40ms in 2 spans -> 800ms in 40 spans" in text


@pytest.mark.parametrize(
    "filters",
    [
        {"errors_only": True},
        {"min_duration": "0.5s"},
        {"tags": {"http.status_code": "502"}, "operation": "POST /checkout"},
    ],
)
async def test_filters_reach_the_server(jaeger, filters):
    assert (await jaeger.text("traces", service="web", **filters, **HOUR)).startswith("[1 trace,")


async def test_one_trace_folds_what_repeats(jaeger):
    text = await jaeger.text("trace", trace_id=f"{SLOW + 1:x}")
    assert "800ms (99%) stock SELECT items, in 40 spans" in text
    assert text.count("db.statement=SELECT * FROM items") == 2 and "[38x stock SELECT items; 760ms in all]" in text
    assert "  +6ms 5.00s mail send receipt (not awaited)" in text


async def test_what_is_missing_is_said(jaeger, server):
    assert (await jaeger.text("traces", service="wbe")).endswith("no service 'wbe'. It knows:\nmail\npay\nstock\nweb")
    empty = await jaeger.text("traces", service="web", min_duration="9s", **HOUR)
    assert empty.startswith(NOTHING_FOUND) and "has a span of web, minDuration 9s" in empty
    assert "trace not found" in await jaeger.failure("trace", trace_id="ffff")
    assert "unknown unit" in await jaeger.failure("traces", service="web", min_duration="9x")
    async with builtin("jaeger", url=f"{server}/elsewhere") as wrong:
        assert "is `url` right?" in await wrong.toolset.probe()


@pytest.mark.parametrize(
    ("tags", "event", "error"),
    [
        ({"error": False, "http.status_code": 404}, {}, None),
        ({"http.response.status_code": 503}, {}, "http.response.status_code=503"),
        ({"otel.status_code": "ERROR", "otel.status_description": "no\nroute"}, {}, "no route"),
        (
            {"error": True},
            {"event": "exception", "exception.type": "IOError", "exception.message": "full"},
            "IOError full",
        ),
        ({"error": True}, {"event": "redis timeout", "level": "error", "error": "no reply"}, "redis timeout no reply"),
    ],
)
def test_each_convention_of_reporting_an_error_is_read(tags, event, error):
    def listed(pairs):
        return [{"key": key, "value": value} for key, value in pairs.items()]

    span = {"traceID": "1", "spanID": "2", "operationName": "get", "startTime": 1, "duration": 1, "processID": "p"}
    span |= {"tags": listed(tags), "logs": [{"fields": listed(event)}]}
    span["references"] = [{"refType": "FOLLOWS_FROM", "traceID": "1", "spanID": "lost"}]
    (trace,) = traces_of({"data": [{"traceID": "1", "spans": [span], "processes": {"p": {"serviceName": "s"}}}]})
    assert (trace.root.error, trace.root.is_awaited, trace.orphans) == (error, False, [trace.root])
