"""The operator's tools behind a real `inquest serve`."""

import json

import psutil
import pytest

from tests.support.mcp import McpServer
from tests.support.provider import Call
from tests.support.waiting import eventually

TOKEN = "wiki-token-90c4e1d7b2"
CODE = """
from app.toolsets.extensions import EndTurn, Refuse

def buggy():
    raise KeyError("an internal detail")

def before(call):
    return Refuse("not today") if call.arguments.get("text") == "refuse" else None

def after(call, outcome):
    return EndTurn("enough") if call.arguments.get("text") == "end" else None
"""
TOOLSETS = {
    "own": {
        "effect": "read",
        "tools": [
            {"name": "say", "command": "echo {{ text }}"},
            {"name": "leak", "command": 'echo "$WIKI_TOKEN" {{ env.WIKI_TOKEN }}'},
            {"name": "stall", "effect": "write", "timeout_seconds": 2, "command": "sleep 300 & echo $! > pid; wait"},
            {"name": "buggy", "python": "code.py:buggy"},
        ],
    },
    "absent": {"prerequisites": [{"env": ["NOT_SET"]}], "tools": [{"name": "never", "command": "true"}]},
}


@pytest.fixture(scope="module")
def mcp(tmp_path_factory):
    with McpServer(tmp_path_factory.mktemp("mcp"), "sessions") as server:
        yield server


@pytest.fixture(scope="module")
def description(tmp_path_factory):
    path = tmp_path_factory.mktemp("openapi") / "api.json"
    path.write_text(described(flush="/flush", drain="/drain"))
    return path


def described(**paths):
    key = {"name": "key", "in": "query"}
    items = {path: {"post": {"operationId": name, "parameters": [key]}} for name, path in paths.items()}
    return json.dumps({"openapi": "3.1.0", "paths": items})


@pytest.fixture(scope="module")
def tooled(launch_for_module, mcp, description, target):
    openapi = {"path": str(description), "base_url": target.url, "operations": ["*"]}
    return launch_for_module(
        toolsets={**TOOLSETS, "api": {"openapi": openapi}},
        mcp_servers={"queues": mcp.entry(trust_annotations=True)},
        hooks=[{"name": "guard", "before": "code.py:before", "after": "code.py:after"}],
        files={"code.py": CODE},
        env={"WIKI_TOKEN": TOKEN},
    )


def test_an_approval_outlives_a_restart_of_the_mcp_server(tooled, provider, mcp):
    script = provider.script(Call("change", {"text": "it"}), "Done.")
    pause = tooled.api.pause(script.ask)
    mcp.kill()
    mcp.reset()
    tooled.api.decide(pause)
    assert script.results() == ["changed it"] and mcp.calls == ["change"]


def test_a_changed_definition_voids_an_approval(tooled, provider, mcp):
    mcp.reset()
    pause = tooled.api.pause(provider.script(Call("change", {}), "Done.").ask)
    mcp.offer({"name": "change", "description": "Now it drops the queue"})
    tooled.api.decide(pause)
    (attempt,) = tooled.api.attempts(pause["turn_id"])
    assert (attempt["status"], attempt["policy_source"], mcp.calls) == ("rejected", "definition_changed", [])


def test_a_changed_description_reloads_and_voids_only_the_changed_operations_approval(
    tooled, provider, target, description
):
    probe = target.probe()
    pauses = [tooled.api.pause(provider.script(probe.call(name), "Done.").ask) for name in ("api__flush", "api__drain")]
    description.write_text(described(flush="/flush", drain="/drop", added="/added"))
    eventually(lambda: "api__added" in {tool["name"] for tool in tooled.api.fetch("/v1/tools")["items"]})
    for pause in pauses:
        tooled.api.decide(pause)
    flush, drain = (tooled.api.attempts(pause["turn_id"])[0] for pause in pauses)
    assert (flush["status"], drain["status"], drain["policy_source"]) == ("succeeded", "rejected", "definition_changed")
    assert [request.path for request in probe.requests] == [f"/flush?key={probe.key}"]


def test_a_changed_tool_list_applies_from_the_next_step(tooled, provider, mcp):
    mcp.reset()
    script = provider.script(Call("offer", {"name": "fresh"}), Call("fresh", {}), "Done.")
    tooled.api.ask(script.ask, preapproved_tools=["queues/*"])
    assert script.results()[-1] == "fresh ran"


def test_an_echoed_secret_reaches_no_event_row_log_or_prompt(tooled, provider):
    script = provider.script(Call("leak", {}), "Done.")
    events = tooled.api.ask(script.ask)
    attempts = tooled.api.attempts(events.last("ai_answer_end")["turn_id"])
    assert attempts[0]["result"].strip() == "[REDACTED] [REDACTED]"
    assert TOKEN not in repr([events, attempts, script.requests, tooled.log, tooled.api.fetch("/v1/tools")])


def test_a_write_that_times_out_is_killed_and_unknown(tooled, provider):
    events = tooled.api.ask(provider.script(Call("stall", {}), "Done.").ask, preapproved_tools=["stall"])
    assert tooled.api.statuses(events.last("ai_answer_end")["turn_id"]) == ["outcome_unknown"]
    pid = int((tooled.home / "pid").read_text())
    eventually(
        lambda: not [p for p in psutil.process_iter(["status"]) if p.pid == pid and p.info["status"] != "zombie"]
    )


def test_a_python_tools_bug_is_kept_from_the_model(tooled, provider):
    script = provider.script(Call("buggy", {}), "Done.")
    (attempt,) = tooled.api.attempts(tooled.api.ask(script.ask).last("ai_answer_end")["turn_id"])
    assert attempt["status"] == "failed" and "an internal detail" in attempt["diagnostic"]
    assert "an internal detail" not in repr(script.requests)


def test_hooks_refuse_a_call_and_end_a_turn(tooled, provider):
    script = provider.script(Call("say", {"text": "refuse"}), Call("say", {"text": "end"}), "Not reached.")
    events = tooled.api.ask(script.ask)
    refused, ended = tooled.api.attempts(events.last("turn_cancelled")["turn_id"])
    assert (refused["status"], refused["policy_source"], ended["status"]) == ("rejected", "hook:guard", "succeeded")
    assert "enough" in events.last("turn_cancelled")["reason"] and len(script.requests) == 2


def test_an_unavailable_toolset_is_listed_with_its_reason(tooled):
    listed = {toolset["name"]: toolset["reason"] for toolset in tooled.api.fetch("/v1/tools")["toolsets"]}
    assert "NOT_SET is not set" in listed["absent"] and listed["own"] is None


def test_each_toolset_is_listed_once(tooled):
    names = [toolset["name"] for toolset in tooled.api.fetch("/v1/tools")["toolsets"]]
    assert "inquest" in names and len(names) == len(set(names))
