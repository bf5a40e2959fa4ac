"""A real kube-apiserver and kubectl. Only the kubelet, from which the server fetches logs, is a stand-in."""

from datetime import datetime, timedelta, timezone

import pytest

from app.evaluation.systems.kubelet import NoLog, running_kubelet
from app.evaluation.systems.kubernetes import PROGRAMS, running_cluster
from app.tools.tool import InvalidArguments
from tests.support.builtin import builtin
from tests.support.programs import require_program

# 10:00 UTC, on a node that is set to another zone.
TEN = datetime(2026, 3, 1, 12, tzinfo=timezone(timedelta(hours=2)))
WEB = {"kind": "deployment", "name": "web"}
SERVED = [(second, f"served order {second}") for second in range(0, 7_200, 60)]
TRACE = ["ERROR checkout failed", "Traceback (most recent call last):", '  File "shop.py", line 7', "KeyError: 'EUR'"]
LOGS = {
    "web-1/app": SERVED,
    "web-2/app": sorted([*SERVED, *((3_630, line) for line in TRACE)], key=lambda entry: entry[0]),
    "db/proxy": [(1, "proxying")],
    "db/app": [(0, "FATAL cannot bind"), *((2, f"retry {n}") for n in range(299))],
    "busy/app": [(n / 10, f"{'ERROR' if n == 1 else 'fine'} {n}") for n in range(12_000)],
}


def pod(name, app, containers):
    spec = {"nodeName": "worker", "containers": [{"name": each, "image": "x"} for each in containers]}
    return {"metadata": {"name": name, "labels": {"app": app}}, "spec": spec}


def read_log(pod, container, previous):
    if (log := LOGS.get(f"{pod}/{container}")) is None:
        raise NoLog("container is waiting to start")
    return [(TEN + timedelta(seconds=at), line) for at, line in reversed([(0, "old run")] if previous else log)]


@pytest.fixture(scope="module")
def cluster():
    for program in PROGRAMS:
        require_program(program)
    with running_cluster() as running, running_kubelet(running, ["worker"], {"default": read_log}):
        pods = [pod(f"web-{number}", "web", ["app"]) for number in (1, 2, 3)]
        for each in [*pods, pod("db", "db", ["proxy", "app"]), pod("busy", "busy", ["app"])]:
            running.create("/api/v1/namespaces/default/pods", each)
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "www"]}]}
        deployment = {"metadata": {"name": "web"}, "spec": {"selector": selector, "template": pods[0]}}
        running.create("/apis/apps/v1/namespaces/default/deployments", deployment)
        yield running


@pytest.fixture
async def tools(cluster, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    async with builtin("kubernetes", kubeconfig=cluster.kubeconfigs["admin"]) as tools:
        yield tools


@pytest.mark.parametrize("target", [WEB, {"selector": "app=web"}])
async def test_a_search_reads_every_pod_and_names_the_one_that_it_could_not(tools, target):
    *lines, note = (await tools.text("logs", **target, contains="keyerror", context=1)).splitlines()
    assert lines == [
        *(f"[{number}] web-{number}/app" for number in (1, 2, 3)),
        "2026-03-01T11:00:00.000Z [2] served order 3600",
        f"2026-03-01T11:00:30.000Z [2] {TRACE[0]}",
        *TRACE[1:],
        "2026-03-01T11:01:00.000Z [2] served order 3660",
    ]
    assert note.startswith("[web-3/app could not be read") and "waiting to start" in note


async def test_an_all_clear_says_what_it_covers(tools):
    text = await tools.text("logs", **WEB, contains="timeout")
    assert text.startswith("Nothing found: of 241 entries in web-1/app, web-2/app, none") and "web-3/app could" in text
    assert (await tools.text("logs", selector="app=none")).startswith("Nothing found: no pods match")


async def test_a_pod_is_all_of_its_containers_and_a_cut_names_what_it_hid(tools):
    text = await tools.text("logs", name="db")
    assert text.startswith("[1] db/proxy\n[2] db/app\n") and "[The last 100 of 301 entries" in text
    assert text.endswith("[1x] 2026-03-01T10:00:00.000Z [2] FATAL cannot bind")
    assert await tools.text("logs", name="db", container="app", previous=True) == "2026-03-01T10:00:00.000Z old run"


async def test_a_long_log_is_skimmed_with_a_note_and_searched_whole(tools):
    assert "only 10,000 lines from 2026-03-01T10:03:20Z" in await tools.text("logs", name="busy")
    assert await tools.text("logs", name="busy", contains="error") == "2026-03-01T10:00:00.100Z ERROR 1"


async def test_a_window_in_the_past(tools):
    text = await tools.text("logs", name="web-1", start="2026-03-01T10:10:00Z", end="2026-03-01T10:11:30Z")
    assert [line.split()[-1] for line in text.splitlines()] == ["600", "660"]
    assert (await tools.text("logs", name="web-1", since="1s")).startswith("Nothing found: no lines in web-1/app from")


async def test_a_comparison_marks_the_new_kind(tools):
    text = await tools.text("logs", **WEB, start="2026-03-01T11:00:01Z", end="2026-03-01T11:59:30Z", compare="1h")
    assert f"[NEW 1x] 2026-03-01T11:00:30.000Z [2] {TRACE[0]}" in text and "[118x (118x earlier) in [1][2]" in text


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"name": "gone"}, "NotFound"),
        ({"name": "web-3"}, "waiting to start"),
        ({"name": "db", "container": "cache"}, "There are: app, proxy"),
        ({"kind": "node", "name": "worker"}, "selects no pods"),
    ],
)
async def test_what_cannot_be_read_fails_with_the_cause(tools, arguments, told):
    assert told in await tools.failure("logs", **arguments)


@pytest.mark.parametrize(
    "arguments", [{}, {"name": "a", "selector": "b"}, {"name": "--all"}, {"name": "a", "since": "1h", "start": "2h"}]
)
async def test_unclear_arguments_are_refused(tools, arguments):
    with pytest.raises(InvalidArguments):
        await tools.preview("logs", **arguments)
