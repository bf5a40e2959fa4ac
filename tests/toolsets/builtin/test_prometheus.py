import json
import time
from base64 import b64encode

import pytest
from aiohttp import web

from app.demo.loopback import free_port, serve_in_thread
from app.evaluation.systems.prometheus import running_prometheus
from app.tools.tool import NOTHING_FOUND, InvalidArguments
from tests.support.builtin import builtin, example
from tests.support.programs import require_program

HOUR = {"start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z"}
RULES = [
    {"alert": "DeepQueue", "expr": "queue_depth > 28", "annotations": {"summary": "Jobs pile up"}},
    {"record": "queue:total", "expr": "sum(queue_depth)"},
]


def answering(path, reply):
    async def handle(request):
        return web.Response(text=reply(request))

    app = web.Application()
    app.router.add_get(path, handle)
    return serve_in_thread(app)


@pytest.fixture(scope="module")
def server():
    require_program("prometheus")
    metrics = "".join(f'queue_depth{{queue="q{depth}"}} {depth}\n' for depth in range(30))
    with (
        answering("/metrics", lambda _: metrics) as exporter,
        running_prometheus({"worker": [exporter], "gone": [f"http://127.0.0.1:{free_port()}"]}, RULES) as running,
    ):
        for ready in ('ALERTS{alertstate="firing"}', "queue:total offset 1s", 'up{job="gone"}'):
            running.wait_for(ready)
        yield running


@pytest.fixture
async def prometheus(server, monkeypatch):
    async with example("prometheus", monkeypatch, PROMETHEUS_URL=server.url) as tools:
        yield tools


async def test_a_cut_keeps_the_highest_and_the_lowest_and_says_what_it_left_out(prometheus):
    *lines, note = (await prometheus.text("query", query="sum by (queue) (queue_depth)")).splitlines()
    assert (lines[0], lines[-1], len(lines)) == ('{queue="q29"} 29', '{queue="q0"} 0', 20)
    assert note.startswith("[20 of 30 series") and "10 more are left out, with values from 10 to 19" in note


@pytest.mark.parametrize("query", ["sort(queue_depth)", "bottomk(25, queue_depth)"])
async def test_the_order_that_a_query_asks_for_is_kept(prometheus, query):
    *lines, note = (await prometheus.text("query", query=query)).splitlines()
    assert [int(line.split()[-1]) for line in lines] == list(range(20)) and "in the query's order" in note


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("query", {"query": "absent_total", "time": "1772359200"}, "absent_total has no series at 2026-03-01T10:00"),
        ("query_range", {"query": "absent_total", **HOUR}, "no series from 2026-03-01T10:00:00Z to 2026-03-01T11:00"),
        ("targets", {"contains": "zzz"}, "of 2 active targets, none contains 'zzz'"),
        ("labels", {"label": "zone", "match": "up"}, "there are no values of zone for up"),
    ],
)
async def test_an_empty_result_says_what_was_searched(prometheus, tool, arguments, told):
    text = await prometheus.text(tool, **arguments)
    assert text.startswith(NOTHING_FOUND) and told in text


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"query": "1 + 1", "time": ""}, "2"),
        ({"query": '"a&b#c"'}, "a&b#c"),
        ({"query": "vector(0) / 0"}, "{} NaN"),
        ({"query": "time()", "time": "2026-03-01T11:00:00+01:00"}, "1772359200"),
    ],
)
async def test_other_kinds_of_result(prometheus, arguments, shown):
    assert await prometheus.text("query", **arguments) == shown


async def test_a_range_selector_in_an_instant_query(prometheus):
    assert "samples, peak 3.0" in await prometheus.text("query", query='queue_depth{queue="q3"}[1m]')


async def test_a_range_is_summarised_and_its_spike_survives(prometheus):
    spike = 1_772_359_200 + 15 * 101
    query = f"1 + 99 * (vector(time()) == bool {spike})"
    text = await prometheus.text("query_range", query=query, start="2026-03-01T10:00:00Z", end="2026-03-01T11:00:00Z")
    (series,) = json.loads(text)["series"]
    assert (series["min"], series["max"], series["last"], series["max_at"]) == (1, 100, 1, "2026-03-01T10:25:15Z")
    assert [spike, 100] in series["points"] and len(series["points"]) <= 30


async def test_flapping_is_not_drawn_flat(prometheus):
    (series,) = json.loads(await prometheus.text("query_range", query="vector(time() % 60 > bool 0)", **HOUR))["series"]
    drawn = [value for _, value in series["points"]]
    assert series["swings"] == 120 and min(drawn.count(0), drawn.count(1)) > 10


async def test_a_gap_is_not_drawn_as_a_line(prometheus):
    query = "vector(time()) < 1772360000 or vector(time()) > 1772361000 < 1772362000"
    (series,) = json.loads(await prometheus.text("query_range", query=query, **HOUR))["series"]
    assert series["gaps"] == [
        ["2026-03-01T10:13:30Z", "2026-03-01T10:30:00Z"],
        ["2026-03-01T10:46:45Z", "2026-03-01T11:00:00Z"],
    ]
    assert [at for at, value in series["points"] if value is None] == [1772360010, 1772362005]


async def test_a_range_of_many_series_stays_small(prometheus):
    text = await prometheus.text("query_range", query="queue_depth", start="2m", end=str(int(time.time()) + 60))
    summary = json.loads(text)
    peaks = [series["max"] for series in summary["series"]]
    assert (summary["series_total"], len(peaks), peaks[0], max(peaks)) == (30, 20, 0, 29)
    assert "10 more are left out" in summary["note"] and len(text) < 10_000


async def test_a_range_with_no_finite_value_is_still_json(prometheus):
    (series,) = json.loads(await prometheus.text("query_range", query="vector(1) / 0"))["series"]
    assert series["max"] is None and series["points"][0][1] is None and series["not_finite"]["inf"] > 200


async def test_names_and_labels(prometheus):
    assert await prometheus.text("metrics", contains="QUEUE") == "queue:total\nqueue_depth"
    assert await prometheus.text("labels", match="queue_depth") == "__name__\ninstance\njob\nqueue"
    assert await prometheus.text("labels", label="job") == "gone\nworker"


async def test_rules_alerts_and_targets(prometheus):
    assert "DeepQueue in rules: queue_depth > 28 for 0s is firing" in await prometheus.text("rules", contains="deep")
    assert 'queue="q29"} value 29 {summary="Jobs pile up"}' in await prometheus.text("alerts")
    down, up = (await prometheus.text("targets")).splitlines()
    assert down.startswith("down ") and "connection refused" in down and 'job="worker"' in up


async def test_one_pool_of_targets(prometheus):
    assert (await prometheus.text("targets", pool="worker")).startswith("up ")


async def test_the_odd_target_is_found_among_thousands():
    def target(number):
        error = "x509: expired" if number == 2_999 else f"dial pod-{number}: refused" if number % 2 else ""
        discovered = {f"__meta_label_{n}": "v" * 60 for n in range(48)}
        labels = {"labels": {"instance": f"pod-{number}"}, "discoveredLabels": discovered, "scrapePool": "pods"}
        return {**labels, "health": "down" if error else "up", "lastError": error}

    body = json.dumps({"status": "success", "data": {"activeTargets": [target(n) for n in range(3_000)]}})
    with answering("/api/v1/targets", lambda _: body) as url:
        async with builtin("prometheus", url=url) as tools:
            text = await tools.text("targets")
    assert len(body) > 8_000_000 and "x509: expired" in text
    assert "Left out: 1,400 of down in pods (refused), 1,500 of up in pods." in text


@pytest.mark.parametrize(
    ("tool", "arguments", "data"),
    [
        ("query", {"query": "a"}, {"resultType": "vector", "result": []}),
        ("query", {"query": "a"}, {"resultType": "scalar", "result": [1, "1"]}),
        ("query_range", {"query": "a"}, {"resultType": "matrix", "result": []}),
        ("query_range", {"query": "a"}, {"resultType": "matrix", "result": [{"metric": {}, "values": [[1, "1"]]}]}),
        ("metrics", {}, []),
    ],
)
async def test_the_servers_notes_are_always_kept(tool, arguments, data):
    reply = {"status": "success", "data": data, "warnings": ["a store is down"], "infos": ["not a counter"]}
    with answering("/{path:.*}", lambda _: json.dumps(reply)) as url:
        async with builtin("prometheus", url=url) as tools:
            text = await tools.text(tool, **arguments)
    assert "a store is down" in text and "not a counter" in text


async def test_names_that_need_quotes_get_them_and_can_be_asked_for():
    def reply(request):
        return json.dumps({"status": "success", "data": ["a.b", request.path]})

    with answering("/{path:.*}", reply) as url:
        async with builtin("prometheus", url=url) as tools:
            assert (await tools.text("metrics")).startswith('{"a.b"}\n')
            assert (await tools.text("labels")).startswith('"a.b"\n')
            assert await tools.text("labels", label='"a.b"') == "a.b\n/api/v1/label/a.b/values"
            assert (await tools.text("labels", label="../a_b")).endswith("/label/U___2e__2e__2f_a__b/values")


async def test_a_bad_query_gives_the_servers_reason(prometheus):
    assert "parse error" in await prometheus.failure("query", query="sum(")
    assert await prometheus.toolset.probe() is None


@pytest.mark.parametrize(
    "arguments", [{"start": "yesterday"}, {"start": "1h", "end": "2h"}, {"start": "30d", "step": "1s"}, {"step": "0"}]
)
async def test_a_bad_range_is_refused_before_it_is_sent(prometheus, arguments):
    with pytest.raises(InvalidArguments):
        await prometheus.preview("query_range", query="up", **arguments)


async def test_credentials_and_a_path_prefix_are_sent_but_not_previewed():
    def echo(request):
        seen = f"{request.headers['Authorization']} {request.headers['X-Team']}"
        return json.dumps({"status": "success", "data": [seen]})

    with answering("/prom/api/v1/labels", echo) as url:
        keys = {"url": f"{url}/prom/", "username": "me", "password": "pässword", "headers": {"X-Team": "shop"}}
        async with builtin("prometheus", **keys) as tools:
            assert await tools.text("labels") == f'"Basic {b64encode("me:pässword".encode()).decode()} shop"'
            assert (await tools.preview("labels")).description == "GET /api/v1/labels"


@pytest.mark.parametrize(
    ("body", "told"),
    [("<h1>Sign in</h1>", "is `url` right"), ("[]", "is `url` right"), (f'"{"a" * 9_000_000}"', "Aggregate or narrow")],
    ids=["html", "other json", "huge"],
)
async def test_a_reply_that_cannot_be_used_is_explained(body, told):
    with answering("/api/v1/query", lambda _: body) as url:
        async with builtin("prometheus", url=url) as tools:
            assert told in await tools.failure("query", query="up")
