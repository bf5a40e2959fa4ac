"""A catalogue too large to list, through a real service."""

import json

import pytest

from tests.support.provider import Call


@pytest.fixture(scope="module")
def service(launch_for_module, target):
    tools = [target.tool(f"gadget_{n}", "read") for n in range(200)]
    tools += [
        target.tool("drain_queue", "write", description="Empties a queue of the message broker"),
        target.tool("queue_depth", "read", description="Counts what waits in the message broker"),
        target.tool("delete_queue", "write", description="Removes a queue from the message broker"),
    ]
    return launch_for_module(
        toolsets={"many": {"description": "Many", "tools": tools}, "target": target.toolset()},
        policy={"rules": [{"action": "deny", "tools": ["delete_queue"]}]},
    )


def through(call):
    return Call("call_tool", {"name": call.name, "arguments": call.arguments})


def listed(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def found(result):
    return [json.loads(line)["name"] for line in result.splitlines()[1:]]


def test_an_unlisted_write_is_found_and_asks_as_itself_and_the_prefix_outlasts_a_restart(service, provider, target):
    probe = target.probe()
    script = provider.script(Call("find_tools", {"query": "empty broker queues"}), through(probe.call("drain_queue")))
    pause = service.api.pause(script.ask)
    assert [(call["tool_name"], call["params"]) for call in pause["pending_approvals"]] == [
        ("drain_queue", {"key": probe.key})
    ]
    assert probe.count == 0
    service.kill()
    service.start().api.decide(pause).last("ai_answer_end")
    assert probe.count == 1
    assert [attempt["tool_name"] for attempt in service.api.attempts(pause["turn_id"])] == ["find_tools", "drain_queue"]
    assert sorted(found(script.results()[0])) == ["drain_queue", "queue_depth"]

    first, *_, last = script.requests
    assert listed(first) == [tool["name"] for tool in target.toolset()["tools"]] + [
        *("read_result", "wait", "find_tools", "call_tool")
    ]
    assert "many (202): gadget_0, gadget_1" in first["messages"][0]["content"]
    for request in script.requests:
        assert (request["tools"], request["messages"]) == (first["tools"], last["messages"][: len(request["messages"])])
    written = last["messages"][-2]["tool_calls"][0]["function"]
    assert (written["name"], json.loads(written["arguments"])["name"]) == ("call_tool", "drain_queue")


def test_policy_and_admission_hold_for_a_call_through_the_finder(service, provider, target):
    probe = target.probe()
    calls = [
        (through(probe.call("gadget_1")), None),
        (probe.call("gadget_2"), None),
        (Call("call_tool", {"name": "gadget_3", "arguments": json.dumps({"key": probe.key})}), None),
        (through(probe.call("delete_queue")), "tool_not_allowed"),
        (through(probe.call("queue_depth")), "tool_not_allowed"),
        (through(probe.call("invented")), "tool_not_found"),
        (through(probe.call("gadget_4", extra=1)), "invalid_arguments"),
        (through(through(probe.call("gadget_5"))), "invalid_arguments"),
        (Call("call_tool", {"name": "gadget_6", "key": probe.key}), "invalid_arguments"),
        (Call("call_tool", {"name": "gadget_7", "arguments": [1]}), "invalid_arguments"),
        (Call("find_tools", {"query": "queue"}), None),
    ]
    script = provider.script([call for call, _ in calls])
    turn_id = service.api.ask(script.ask, allowed_tools=["gadget_*", "delete_queue"]).last("ai_answer_end")["turn_id"]
    assert [attempt["error_code"] for attempt in service.api.attempts(turn_id)] == [code for _, code in calls]
    assert probe.count == 3
    assert script.results()[-1].startswith("Nothing found")


def test_matches_are_paged_and_an_exact_name_gives_one(service, provider):
    queries = [{"query": "gadgets"}, {"query": "gadget", "offset": 198}, {"query": "gadget_1"}]
    script = provider.script([Call("find_tools", query) for query in queries])
    service.api.ask(script.ask).last("ai_answer_end")
    first, last, exact = script.results()
    assert first.startswith("Matches 1 to 5 of 200. Go on with offset=5.")
    assert (found(last), found(exact)) == (["gadget_198", "gadget_199"], ["gadget_1"])


def test_a_forced_tool_and_the_clients_are_listed_and_keep_their_names(service, provider):
    script = provider.script("Done.")
    service.api.ask(
        script.ask,
        tool_choice={"type": "function", "function": {"name": "gadget_150"}},
        client_tools=[{"type": "function", "function": {"name": "call_tool"}}],
    )
    assert {"gadget_150", "call_tool", "call_tool_"} <= set(listed(script.requests[0]))


@pytest.mark.parametrize(("model", "has_finder"), [("main", False), ("small", True)])
def test_few_tools_are_all_listed_unless_they_crowd_the_window(service, provider, model, has_finder):
    script = provider.script("Done.")
    wordy = {"type": "function", "function": {"name": "wordy", "description": "a" * 20_000}}
    service.api.ask(script.ask, model=model, allowed_tools=["read", "wordy"], client_tools=[wordy])
    assert listed(script.requests[0]) == (["read", "find_tools", "call_tool"] if has_finder else ["read", "wordy"])
