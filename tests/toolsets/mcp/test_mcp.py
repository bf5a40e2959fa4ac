"""Against real servers of the official SDK."""

import asyncio
import json
import logging
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.toolsets import LEGAL_TOOL_NAME
from app.domain.files import File
from app.tools.policy import named_by
from app.tools.tool import Outcome
from app.toolsets.mcp.names import Naming
from app.toolsets.registry import config_notices
from tests.support.mcp import McpServer
from tests.support.toolsets import bench, own
from tests.support.waiting import eventually

MODES = ["stdio", "streamable-http", "sessions", "sse"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    started = {mode: McpServer(tmp_path_factory.mktemp("mcp"), mode) for mode in MODES}
    yield lambda mode: started[mode].reset()
    for server in started.values():
        server.kill()


@pytest.fixture
def server(servers):
    return servers("streamable-http")


def connected(folder, server, **keys):
    return bench(folder, mcp_servers={"queues": server.entry(**keys)})


def until(condition):
    return asyncio.to_thread(eventually, condition)


@pytest.mark.parametrize("mode", MODES)
async def test_calls_changes_and_a_crash(tmp_path, servers, mode):
    server = servers(mode)
    async with connected(tmp_path, server, refresh_seconds=3600) as tools:
        assert {tool.effect for tool in tools.tools.values()} == {"write"} and config_notices(tools.config)
        assert (await tools.preview("look", text="é")).description == 'queues/look {"text":"é"}'
        assert await tools.call("look", text="é") == Outcome("success", "é")
        assert await tools.call("look") == Outcome("success", "")
        files = File("image.png", bytes(3), "image/png"), File("a report.pdf", b"%PDF-1")
        assert await tools.call("picture") == Outcome("success", "a chart", files=files)
        assert len((await tools.call("flood")).text) == 1_500_000
        failed = await tools.call("fail")
        assert failed.kind == "failure" and "no such queue" in failed.text

        change = tools.tools["change"]
        await tools.call("offer", name="first")
        assert "first" in tools.tools and tools.tools["change"] is change

        # A change that only its notification tells of, while a call is open; then that call is cancelled.
        offering = asyncio.create_task(tools.call("offer", name="second", after_file="go"))
        await until(lambda: server.calls.count("offer") == 2)
        (server.folder / "go").touch()
        await until(lambda: "second" in tools.tools)
        offering.cancel()
        assert await tools.call("second") == Outcome("success", "second ran")

        assert (await tools.call("die")).kind == "uncertain"
        server.kill()
        await asyncio.to_thread(server.start)
        assert await tools.run(change, {"text": "it"}) == Outcome("success", "changed it")
    assert server.calls.count("die") == server.calls.count("change") == 1


async def test_a_write_to_a_server_that_is_down_fails_unsent_and_its_tools_stay(tmp_path, server):
    async with connected(tmp_path, server) as tools:
        server.kill()
        outcome = await tools.call("change")
        assert outcome.kind == "failure" and "was not sent" in outcome.text
        assert "cannot be reached" in tools.toolsets["queues"].unavailable and "change" in tools.tools
    async with connected(tmp_path, server) as tools:
        assert not tools.tools and "cannot be reached" in tools.toolsets["queues"].unavailable
        await asyncio.to_thread(server.start)
        await until(lambda: "change" in tools.tools and not tools.toolsets["queues"].unavailable)
    assert not server.calls


async def test_a_write_is_sent_again_only_if_it_certainly_was_not_received(tmp_path, servers):
    server = servers("sessions")
    async with connected(tmp_path, server) as tools:
        (server.folder / "status").write_text("404")
        assert (await tools.call("change")).kind == "success"
        (server.folder / "status").write_text("504")
        outcome = await tools.call("change")
        assert outcome.kind == "uncertain" and "HTTP 504" in outcome.text
    assert server.calls == ["change"]


@pytest.mark.parametrize(
    "change", [{"description": "Now drops it"}, {"inputSchema": {"type": "object", "required": []}}]
)
async def test_a_tool_that_changed_unannounced_does_not_run(tmp_path, server, change):
    server.offer({"name": "purge"})
    async with connected(tmp_path, server, refresh_seconds=3600) as tools:
        approved = tools.tools["purge"]
        server.offer({"name": "purge", **change})
        outcome = await tools.run(approved, {})
    assert (outcome.kind, outcome.policy_source, server.calls) == ("refused", "definition_changed", [])


async def test_an_unannounced_tool_is_found_by_polling(tmp_path, server):
    async with connected(tmp_path, server, refresh_seconds=0.1) as tools:
        server.offer({"name": "quiet"})
        await until(lambda: "quiet" in tools.tools)


@pytest.mark.parametrize(
    ("keys", "effects", "idempotent"),
    [
        ({}, ["write", "write", "write"], False),
        ({"trust_annotations": True}, ["read", "write", "write"], True),
        ({"effect": "read"}, ["read", "read", "read"], False),
        ({"effect": "read", "trust_annotations": True}, ["read", "write", "read"], True),
        (
            {"tools": {"*": {"effect": "read"}, "ch*": {"effect": "write", "idempotent": True}}},
            ["read", "write", "read"],
            True,
        ),
        ({"trust_annotations": True, "tools": {"*": {"effect": "write", "idempotent": False}}}, ["write"] * 3, False),
    ],
)
async def test_a_tool_is_a_write_unless_the_config_says_otherwise(tmp_path, server, keys, effects, idempotent):
    async with connected(tmp_path, server, **keys) as tools:
        assert [tools.tools[name].effect for name in ("look", "change", "fail")] == effects
        assert tools.tools["change"].idempotent is idempotent


async def test_tools_can_be_left_out_or_gated(tmp_path, server):
    keys = {"tools": {"*": {"enabled": False}, "look": {"enabled": True}}, "approval_required_tools": ["lo*"]}
    async with connected(tmp_path, server, effect="read", **keys) as tools:
        assert list(tools.tools) == ["look"] and (await tools.preview("look")).ask_reason


async def test_names_are_legal_and_stable_and_policy_binds_to_the_originals(tmp_path, server, servers):
    odd = ["queue.purge", "queue/purge", "x" * 90, "x" * 91]
    server.offer(*({"name": name} for name in odd))
    entries = {"eu": server.entry(), "us": servers("sse").entry()}
    async with bench(tmp_path, mcp_servers=entries) as tools:
        names = set(tools.tools)
        assert {"eu__look", "us__look"} <= names and all(map(LEGAL_TOOL_NAME.fullmatch, names))
        assert [name for name, tool in tools.tools.items() if named_by(tool, ["us/look"])] == ["us__look"]
        assert [name for name, tool in tools.tools.items() if named_by(tool, ["look"])] == ["eu__look", "us__look"]
        for original in odd:
            (tool,) = [tool for tool in tools.tools.values() if named_by(tool, [f"eu/{original}"])]
            assert (await tools.call(tool.name)).text == f"{original} ran"
    async with bench(tmp_path, mcp_servers={"us": servers("sse").entry("a wrong key"), "eu": server.entry()}) as tools:
        assert set(tools.tools) == {name for name in names if name.startswith("eu__")}
        assert "HTTP 401" in tools.toolsets["us"].unavailable


async def test_a_server_cannot_take_another_tools_name(tmp_path, server):
    server.offer({"name": "read_result"}, {"name": "own/look"})
    async with bench(
        tmp_path, mcp_servers={"queues": server.entry()}, **own({"name": "look", "command": "a"})
    ) as tools:
        assert tools.tools["look"].toolset == "own" and {"queues__look", "queues__read_result"} <= set(tools.tools)
        assert [tool.toolset for tool in tools.tools.values() if named_by(tool, ["own/*"])] == ["own"]


NAMES = st.text("ab_./é1", max_size=5) | st.text("ab", min_size=60, max_size=70)


@given(st.sets(st.tuples(NAMES, NAMES), max_size=20))
def test_no_two_tools_share_a_name(pairs):
    names = {Naming(server, always_prefixed=True, taken=()).name_for(tool) for server, tool in pairs}
    assert len(names) == len(pairs) and all(map(LEGAL_TOOL_NAME.fullmatch, names))


async def test_the_models_copy_of_a_schema_is_mended_and_an_unusable_tool_left_out(tmp_path, server):
    properties = {"items": {"type": "array"}, "either": {"anyOf": [{"type": ["object", "null"]}]}}
    schema = {"type": "object", "properties": properties, "oneOf": [{"required": ["items"]}, {"required": ["either"]}]}
    broken = {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}
    server.offer({"name": "loose", "inputSchema": schema}, {"name": "bare"}, {"name": "broken", "inputSchema": broken})
    async with connected(tmp_path, server) as tools:
        assert tools.tools["loose"].input_schema == schema
        assert tools.tools["loose"].model_schema == {
            "type": "object",
            "properties": {
                "items": {"type": "array", "items": {}},
                "either": {"anyOf": [{"type": ["object", "null"], "properties": {}}]},
            },
        }
        assert tools.tools["bare"].model_schema == {"type": "object", "properties": {}}
        assert "broken" not in tools.tools


async def test_a_stdio_server_gets_few_variables_logs_no_secret_and_is_stopped(tmp_path, servers, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "app")
    monkeypatch.setenv("MINE", "t0ken-5b0e7c19")
    entry = servers("stdio").entry()
    entry["config"]["env"] = {"SERVER_TOKEN": "{{ env.MINE }}"}
    async with bench(tmp_path, mcp_servers={"queues": entry}) as tools:
        seen = json.loads((await tools.call("environment")).text)
        await until(lambda: "starting with [REDACTED]" in caplog.text)
    assert seen["SERVER_TOKEN"] == "t0ken-5b0e7c19" and "MINE" not in seen
    assert not psutil.pid_exists(seen["pid"])


@pytest.mark.parametrize(
    ("arguments", "seconds", "reason"),
    [
        (["no-such-program"], 60, "no-such-program could not be started: No such file or directory"),
        ([sys.executable, "-c", "exit('no config found')"], 60, "no config found"),
        (["sh", "-c", "cat > /dev/null"], 0.2, "it did not answer in time"),
    ],
)
async def test_a_server_that_does_not_start_is_listed_with_the_reason(tmp_path, arguments, seconds, reason):
    entry = {"config": {"command": arguments[0], "args": arguments[1:]}, "connect_timeout_seconds": seconds}
    async with bench(tmp_path, mcp_servers={"queues": entry}) as tools:
        assert reason in tools.toolsets["queues"].unavailable


async def test_a_wrong_key_is_named_as_the_reason(tmp_path, server):
    async with connected(tmp_path, server, key="a wrong key") as tools:
        assert "HTTP 401" in tools.toolsets["queues"].unavailable
