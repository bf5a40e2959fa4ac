import json
import time
from base64 import b64encode

import pytest
from aiohttp import web

from app.demo.loopback import free_port, serve_in_thread
from app.evaluation.systems.prometheus import running_prometheus
from app.tools.tool import InvalidArguments
from tests.support.builtin import builtin, example
from tests.support.programs import require_program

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


async def test_an_instant_query_shows_the_highest_series_and_counts_the_rest(prometheus):
    lines = (await prometheus.text("query", query="sum by (queue) (queue_depth)")).splitlines()
    assert lines[0] == '{queue="q29"} 29' and lines[-1].startswith("[The first 20 of 30")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"query": "1 + 1", "time": ""}, "2"),
        ({"query": '"a&b#c"'}, "a&b#c"),
        ({"query": "vector(0) / 0"}, "{} NaN"),
        ({"query": "time()", "time": "2026-03-01T11:00:00+01:00"}, "1772359200"),
        ({"query": "no_such_metric"}, ""),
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
    assert [spike, 100] in series["points"] and len(series["points"]) == 30


async def test_a_range_of_many_series_stays_small(prometheus):
    text = await prometheus.text("query_range", query="queue_depth", start="2m", end=str(int(time.time()) + 60))
    summary = json.loads(text)
    assert (summary["series_total"], len(summary["series"]), summary["series"][0]["max"]) == (30, 20, 29)
    assert "highest peaks" in summary["note"] and len(text) < 8_000


async def test_a_range_with_no_finite_value_is_still_json(prometheus):
    (series,) = json.loads(await prometheus.text("query_range", query="vector(1) / 0"))["series"]
    assert series["max"] is None and series["points"][0][1] is None


async def test_names_and_labels(prometheus):
    assert await prometheus.text("metrics", contains="QUEUE") == "queue:total\nqueue_depth"
    assert await prometheus.text("labels", match="queue_depth") == "__name__\ninstance\njob\nqueue"
    assert await prometheus.text("labels", label="job") == "gone\nworker"


async def test_rules_alerts_and_targets(prometheus):
    assert "DeepQueue in rules: queue_depth > 28 for 0s is firing" in await prometheus.text("rules", contains="deep")
    assert 'queue="q29"} value 29 {summary="Jobs pile up"}' in await prometheus.text("alerts")
    down, up = (await prometheus.text("targets")).splitlines()
    assert down.startswith("down ") and "connection refused" in down and 'job="worker"' in up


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
            assert await tools.text("labels") == f"Basic {b64encode('me:pässword'.encode()).decode()} shop"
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
