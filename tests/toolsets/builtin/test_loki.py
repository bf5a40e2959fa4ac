import json

import pytest

from app.demo.loopback import serve_in_thread
from app.tools.tool import InvalidArguments
from tests.support.builtin import builtin, example
from tests.support.loki import fake_loki

TEN_O_CLOCK = 1_772_359_200
HOUR = {"start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z"}


def at(second):
    return (TEN_O_CLOCK + second) * 10**9


STREAMS = [
    ({"app": "api", "pod": "a"}, [(at(1), "started\n"), (at(3), "error: a&b=c #1 é")]),
    ({"app": "api", "pod": "b"}, [(at(2), "error: timeout"), (at(4), "x" * 10_000)]),
    ({"app": "db", "pod": "c"}, [(at(5), "ready")]),
]


@pytest.fixture(scope="module")
def url():
    with serve_in_thread(fake_loki(STREAMS, token="loki-token", tenant="shop")) as url:
        yield url


@pytest.fixture
async def loki(url, monkeypatch):
    async with example("loki", monkeypatch, LOKI_URL=url, LOKI_TOKEN="loki-token") as tools:
        yield tools


async def test_streams_become_one_timeline(loki):
    assert (await loki.text("query", query='{app="api"} |= "error"', **HOUR)).splitlines() == [
        'Labels: {app="api"}',
        '[1] {pod="a"}',
        '[2] {pod="b"}',
        "2026-03-01T10:00:02.000Z [2] error: timeout",
        "2026-03-01T10:00:03.000Z [1] error: a&b=c #1 é",
    ]


async def test_a_query_stays_one_parameter(loki):
    assert "a&b=c #1 é" in await loki.text("query", query='{app="api"} |= "a&b=c #1 é"', **HOUR)


async def test_the_limit_takes_either_end_and_says_so(loki):
    last = await loki.text("query", query='{app="api"}', limit=1, **HOUR)
    first = await loki.text("query", query='{app="api"}', limit=1, earliest=True, **HOUR)
    assert "[... line cut]" in last and len(last) < 5_000
    assert "Z started\n[The limit of 1 lines was reached" in first


async def test_a_metric_query_is_summarised(loki):
    summary = json.loads(await loki.text("query", query='count_over_time({app="api"} [60s])', **HOUR))
    assert [(series["labels"]["pod"], series["max"]) for series in summary["series"]] == [("a", 2), ("b", 2)]


async def test_no_lines_is_no_data(loki):
    assert await loki.text("query", query='{app="api"}') == ""


async def test_labels(loki):
    assert await loki.text("labels") == "app\npod"
    assert await loki.text("labels", label="pod", match='{app="api"}') == "a\nb"
    with pytest.raises(InvalidArguments):
        await loki.preview("labels", label="../../delete")


async def test_errors_reach_the_model(loki, url):
    assert "parse error" in await loki.failure("query", query="error")
    assert await loki.toolset.probe() is None
    async with builtin("loki", url=url, token="loki-token") as without_tenant:
        assert "no org id" in await without_tenant.toolset.probe()
