"""What becomes of a call that is refused, fails or misbehaves."""

import json

import pytest

from tests.support.provider import Call, Reply

RULES = [
    {"name": "routine", "tools": ["write"], "arguments": {"note": "routine"}, "action": "allow"},
    {"name": "careful", "arguments": {"note": "careful"}, "action": "ask"},
    {"name": "never", "arguments": {"note": "never"}, "action": "deny"},
]


@pytest.fixture(scope="module")
def ruled(launch_for_module, target):
    toolset = target.toolset()
    toolset["tools"].append(target.tool("summarised", "read", user_description="Have a look"))
    return launch_for_module(policy={"rules": RULES}, toolsets={"target": toolset}).api


def test_a_summary_stands_alone_only_when_nobody_is_asked(ruled, provider, target):
    events = ruled.ask(provider.script([target.probe().call("summarised", note=n) for n in ("", "careful")]).ask)
    assert events.all("tool_calling_result")[0]["description"] == "Have a look"
    assert f"GET {target.url}/summarised" in events.last("approval_required")["pending_approvals"][0]["description"]


@pytest.mark.parametrize(
    ("tool", "note", "options", "status", "source"),
    [
        ("write", "routine", {}, "succeeded", None),
        ("write", "routine careful", {}, "awaiting_approval", None),
        ("write", "routine careful never", {}, "rejected", "rule:never"),
        ("write", "", {"preapproved_tools": ["wr*"]}, "succeeded", None),
        ("write", "careful", {"preapproved_tools": ["*"]}, "awaiting_approval", None),
        ("write", "", {"approval_mode": "unattended"}, "rejected", "request.approval_mode"),
        ("write", "careful", {"dry_run": True}, "skipped", None),
        ("write", "routine", {"allowed_tools": ["read"]}, "rejected", "request.allowed_tools"),
        ("read", "", {"disallowed_tools": ["read"]}, "rejected", "request.disallowed_tools"),
        ("read", "", {"approval_mode": "always"}, "awaiting_approval", None),
        ("read", "", {"dry_run": True}, "succeeded", None),
        ("read", "", {"tool_choice": "none"}, "rejected", "request.tool_choice"),
    ],
)
def test_policy_and_options_decide_a_call(ruled, provider, target, tool, note, options, status, source):
    probe = target.probe()
    turn_id = ruled.ask(provider.script(probe.call(tool, note=note)).ask, **options)[0].data["turn_id"]
    (attempt,) = ruled.attempts(turn_id)
    assert (attempt["status"], attempt["policy_source"], probe.count) == (status, source, status == "succeeded")


def test_a_tool_that_is_not_allowed_is_not_shown(api, provider):
    script = provider.script(Call("write", {"key": "x"}), Call("missing"))
    api.ask(script.ask, allowed_tools=["read"]).last("ai_answer_end")
    assert [tool["function"]["name"] for tool in script.requests[0]["tools"]] == ["read"]
    assert "write" not in script.results()[1]


def test_a_turn_with_no_tools_survives_a_call(api, provider):
    assert api.ask(provider.script(Call("read"), "Fine.").ask, allowed_tools=[]).last("ai_answer_end")


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (Call("no such.tool\x00\ud800" * 400), "tool_not_found"),
        (Call("write", {"key": ["PAYLOAD"]}), "invalid_arguments"),
        (Call("write", {"key": "PAYLOAD", "force": True}), "invalid_arguments"),
        (Call("write", '["PAYLOAD"]'), "invalid_arguments"),
        (Call("write", "{key: PAYLOAD}"), "invalid_arguments"),
        (Call("write", {"key": "PAYLOAD\x00"}), "invalid_arguments"),
        (Call("write", {"key": "PAYLOAD\ud800"}), "invalid_arguments"),
        (Call("write", '{"key": "PAYLOAD", "note": NaN}'), "invalid_arguments"),
        (Call("write", '{"key": ' + "[" * 500 + "]" * 500 + "}"), "invalid_arguments"),
    ],
    ids=["name", "type", "extra", "list", "broken", "nul", "surrogate", "nan", "deep"],
)
def test_a_call_that_cannot_run_is_journaled_and_not_echoed(api, provider, call, code):
    script = provider.script(call)
    turn_id = api.ask(script.ask).last("ai_answer_end")["turn_id"]
    assert [(a["status"], a["error_code"]) for a in api.attempts(turn_id)] == [("rejected", code)]
    assert "PAYLOAD" not in script.results()[0]


def test_the_third_call_to_a_missing_tool_is_told_to_stop(api, provider):
    script = provider.script(Call("a"), Call("b"), Call("a"))
    api.ask(script.ask)
    assert ["Stop" in result for result in script.results()] == [False, False, True]


def test_repeats_are_refused_until_a_different_write_has_run(api, provider, target):
    read, write = target.probe(), target.probe()
    steps = [read.call("read") for _ in range(3)] + [write.call("write") for _ in range(3)] + [read.call("read")]
    events = api.ask(provider.script(*steps).ask, preapproved_tools=["write"])
    codes = [result["error_code"] for result in events.results]
    assert codes == [None, None, "repeated_call", None, None, "repeated_call", None]


def test_failures_of_reads_are_failures_and_doubts_about_writes_are_said(api, provider, target):
    stuck = target.probe(hold=True)
    calls = [
        target.probe("disk full", status=500).call("read"),
        stuck.call("impatient_read"),
        target.probe("no", status=409).call("write"),
        target.probe(status=504).call("write"),
        target.probe(drop=True).call("write"),
        stuck.call("impatient_write"),
    ]
    script = provider.script(calls)
    turn_id = api.ask(script.ask, preapproved_tools=["*"]).last("ai_answer_end")["turn_id"]
    stuck.release()
    codes = [attempt["error_code"] for attempt in api.attempts(turn_id)]
    assert codes == ["tool_failed", "tool_timeout", "tool_failed", *["outcome_unknown"] * 3]
    assert "disk full" in script.results()[0] and "may have taken effect" in script.results()[-1]


def test_reads_of_a_step_run_together(api, provider, target):
    reads = [target.probe(hold=True) for _ in range(10)]
    turn = api.start(provider.script([read.call("read") for read in reads]).ask)
    for read in reads:
        read.wait_until_called()
    assert api.statuses(turn["id"]) == ["running"] * 10
    for read in reads:
        read.release()
    api.wait_for(turn["id"], "completed")


def test_text_that_postgres_cannot_hold_is_survived_from_every_source(api, provider, target):
    odd = "a\x00b\ud800c\\u0000"
    write = target.probe(b"x\x00\xff\x1b[31m \xf0\x9f\x94\xa5")
    script = provider.script(Reply(odd, [write.call("write")], reasoning=odd), odd)

    def post(path, body):
        return api.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"}).json()

    turn = post("/v1/turns", {"ask": script.ask + odd, "instructions": odd, "metadata": {odd: [odd]}})
    decision = {"tool_call_id": turn["pending_approvals"][0]["tool_call_id"], "approved": True, "feedback": odd}
    turn = post(f"/v1/turns/{turn['id']}/decisions", {"tool_decisions": [decision], "ask": odd})
    assert turn["analysis"] == "ab\ufffdc\\u0000"
    assert turn["metadata"] == {turn["analysis"]: [turn["analysis"]]}
    assert script.results()[0].endswith("\N{FIRE}")


def test_an_empty_reply_is_asked_for_again(api, provider):
    script = provider.script(respond=lambda request: "Here." if len(script.requests) > 1 else "")
    assert api.ask(script.ask).last("ai_answer_end")["analysis"] == "Here."
    assert api.ask(provider.script(respond=lambda _: "").ask).last("error")["code"] == "provider_error"
