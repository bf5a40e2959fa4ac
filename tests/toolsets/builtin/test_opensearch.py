"""The `opensearch` toolset against a real OpenSearch."""

import json
import re

import pytest

from app.tools.tool import NOTHING_FOUND
from tests.support.builtin import builtin, example
from tests.support.servers import running_opensearch
from tests.support.toolsets import bench

HOUR = {"start": "2026-03-01T10:00:00Z", "end": "2026-03-01T11:00:00Z"}
TRACEBACK = ["ERROR job failed", "Traceback (most recent call last):", '  File "job.py", line 3, in run', "KeyError: 7"]


def entry(time, message, service="api", level="info", **fields):
    pod = {"pod_name": f"{service}-0", "namespace_name": "shop", "labels": {"team": f"{service}-team"}}
    return {"@timestamp": f"2026-03-01T{time}Z", "message": message, "level": level, "kubernetes": pod, **fields}


def shop_logs():
    for second in range(0, 7200, 2):
        time = f"{9 + second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
        yield entry(time, f"served /orders/{second}", status=200, customer=f"c{second // 2 % 30}")
    yield entry("09:30:00", "cache is cold", level="warn")
    yield entry("10:00:30", "cache is cold", level="warn")
    stack = {"stack_trace": "PoolError: empty\n\tat Pool.take(Pool.java:7)"}
    yield entry("10:05:01", "no connection", level="error", status=503, error=stack, customer='a "new" one')
    yield from (entry("10:40:00.500", line, "worker", None) for line in TRACEBACK)


@pytest.fixture(scope="module")
def server():
    fleet = [entry("10:10:00", "ready", f"pod{n // 2}") for n in range(24)]
    indices = {
        "logs-shop": ("date", 1, list(shop_logs())),
        "private": ("date", 1, [entry("10:10:00", "CLASSIFIED")]),
        "fleet": ("date", 1, [*fleet, entry("10:10:00", "stopped", "lone", exit_code=137)]),
        # Many entries of one instant, over several shards and both kinds of date.
        "burst-1": ("date", 3, [entry("10:10:00.001", f"burst {n}.") for n in range(25)]),
        "burst-2": ("date_nanos", 2, [entry(f"10:10:00.001{n:06}", f"burst {n}.", status="ok") for n in range(25, 50)]),
    }
    with running_opensearch() as client:
        for name, (date, shards, entries) in indices.items():
            settings = {"number_of_shards": shards, "number_of_replicas": 0}
            mappings = {"properties": {"@timestamp": {"type": date}}}
            client.put(f"/{name}", json={"settings": settings, "mappings": mappings}).raise_for_status()
            lines = "".join(f'{{"index":{{}}}}\n{json.dumps(one)}\n' for one in entries)
            reply = client.post(
                f"/{name}/_bulk?refresh=true", content=lines, headers={"Content-Type": "application/json"}
            )
            assert not reply.json()["errors"]
        yield str(client.base_url)


@pytest.fixture
async def logs(server, monkeypatch):
    async with example("opensearch", monkeypatch, OPENSEARCH_URL=server, OPENSEARCH_PASSWORD="unused-5b0e") as tools:
        yield tools


async def test_the_last_entries_say_each_field_once_and_how_many_were_not_read(logs):
    assert (await logs.text("logs", limit=2, **HOUR)).splitlines() == [
        "All have: kubernetes.labels.team:api-team kubernetes.namespace_name:shop kubernetes.pod_name:api-0 status:200",
        "2026-03-01T10:59:56.000Z INFO served /orders/7196 customer:c28",
        "2026-03-01T10:59:58.000Z INFO served /orders/7198 customer:c29",
        "[Only 2 of 1,806 matching entries were read, those from 2026-03-01T10:59:56.000Z to 2026-03-01T11:00:00Z. "
        "Narrow the query or the range, or ask for patterns, to see the rest.]",
    ]


async def test_patterns_cover_every_page_and_mark_what_is_new(logs):
    text = await logs.text("logs", compare="1h", **HOUR)
    assert "[1,803 entries of 4 kinds" in text and "[2] kubernetes.pod_name:worker-0" in text
    assert re.search(r"\[NEW 1x\] \S+ \[1\] ERROR no connection status:503 .*\nerror.stack_trace: PoolError", text)
    assert re.search(r"\[1x \(1x earlier\)\] \S+ \[1\] WARN cache is cold", text)


@pytest.mark.parametrize("earliest", [False, True])
async def test_a_traceback_of_one_document_a_line_stays_whole_and_in_order(logs, earliest):
    lines = (await logs.text("logs", contains="job.py", earliest=earliest, **HOUR)).splitlines()
    assert lines[-4:] == [f"2026-03-01T10:40:00.500Z [2] {TRACEBACK[0]}", *TRACEBACK[1:]]


async def test_contains_finds_a_field_that_is_not_on_the_line(logs):
    assert "no connection" in await logs.text("logs", query="status:503", contains="API-team", **HOUR)


@pytest.mark.parametrize("earliest", [False, True])
async def test_pages_neither_skip_nor_repeat_the_entries_of_one_instant(server, earliest):
    async with builtin("opensearch", url=server, indices=["burst-*"], max_lines=7) as tools:
        text = await tools.text("logs", patterns=True, earliest=earliest, **HOUR)
        assert "[50 entries of" in text and "Only" not in text
        for number in (0, 13, 24, 25, 49):
            assert (await tools.text("logs", contains=f"burst {number}.", earliest=earliest, **HOUR)).count(
                "burst "
            ) == 1


async def test_counts_show_when_a_value_began_and_name_it_as_a_query_takes_it(logs):
    lines = (await logs.text("count", by="customer", **HOUR)).splitlines()
    assert lines[1] == "All: 1,806, most at 2026-03-01T10:40:00Z: 61 60 61 " + "60 " * 17 + "64" + " 60" * 9
    (rare,) = (line for line in lines if "new" in line)
    term, facts, _ = rare.split(": ")
    assert facts == "1, most at 2026-03-01T10:04:00Z, none before 2026-03-01T10:04:00Z"
    assert lines[-2:] == [
        "[The commonest and most unusual. 11 more values have 660 entries.]",
        "[5 entries have no customer.keyword.]",
    ]
    assert "no connection" in await logs.text("logs", query=term, **HOUR)


async def test_fields_are_listed_with_their_types(logs):
    assert await logs.text("fields", contains="status|pod_name") == (
        "kubernetes.pod_name: text\nkubernetes.pod_name.keyword: keyword\nstatus: long"
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("logs", {"query": "levle:error", **HOUR}, "of 1,806 entries in logs-* from 2026-03-01T10:00:00Z"),
        ("logs", {"query": "CLASSIFIED OR _index:private", **HOUR}, "none matches"),
        ("logs", {"contains": "zzz", **HOUR}, "none contains 'zzz'"),
        ("count", {"start": "2026-03-02", "end": "2026-03-03"}, "Its newest is of 2026-03-01T10:59:58Z"),
    ],
)
async def test_an_empty_result_says_what_was_searched(logs, tool, arguments, told):
    text = await logs.text(tool, **arguments)
    assert text.startswith(NOTHING_FOUND) and told in text


async def test_mistakes_are_named_briefly(logs):
    assert (
        await logs.failure("logs", query="a AND (", **HOUR) == "HTTP 400 Bad Request: Failed to parse query [a AND (]"
    )
    assert "The field zone does not exist" in await logs.failure("count", by="zone")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"indices": ["none-*"]}, "No index matches none-*"), ({"time_field": "time"}, "has no date field time")],
)
async def test_a_wrong_config_is_a_failure_and_no_all_clear(server, keys, cause):
    async with builtin("opensearch", url=server, **{"indices": ["logs-*"], **keys}) as tools:
        assert cause in await tools.toolset.probe()
        assert cause in await tools.failure("logs", **HOUR)
        assert cause in await tools.failure("count", **HOUR)


async def test_shards_that_fail_are_reported(server):
    async with builtin("opensearch", url=server, indices=["logs-*", "burst-2"]) as tools:
        text = await tools.text("count", by="status", **HOUR)
    assert "status:503: 1," in text and "Warning: 2 of 3 shards failed, so their entries are missing. burst-2:" in text


async def test_of_many_sources_no_field_is_dropped_unsaid(server):
    async with builtin("opensearch", url=server, indices=["fleet"]) as tools:
        text = await tools.text("logs", **HOUR)
    assert "[Left out, as each source has one value of them: kubernetes.labels.team]" in text
    assert re.search(r"\[1\] INFO stopped .*exit_code:137", text) and "[1] kubernetes.pod_name:lone-0\n" in text


async def test_each_instance_reads_its_own_indices(server, tmp_path):
    toolsets = {name: {"type": "elasticsearch", "url": server, "indices": [name]} for name in ("logs-shop", "private")}
    async with bench(tmp_path, toolsets=toolsets) as tools:
        for name, toolset in tools.toolsets.items():
            (tool,) = (tool for tool in toolset.tools() if tool.name == "elasticsearch_logs")
            assert ("CLASSIFIED" in (await tools.run(tool, {"instance": name, **HOUR})).text) == (name == "private")
            assert await toolset.probe() is None
