from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import verdicts
from tests.support.postgres import sql
from tests.support.provider import Call, Reply

PICK = {"type": "function", "function": {"name": "pick", "description": "Pick", "parameters": {"type": "object"}}}


def problem(response):
    return response.status_code, response.json()["code"]


def test_a_pause_and_a_resume_leave_one_whole_history(api, provider, target):
    write, read = target.probe("restarted"), target.probe("broken")
    script = provider.script(Reply("Let me see.", [write.call("write"), read.call("read")]), "Fixed.")

    before = api.ask(script.ask, metadata={"ticket": 7})
    pause = before.last("approval_required")
    assert (read.count, write.count) == (1, 0)
    assert api.statuses(pause["turn_id"]) == ["awaiting_approval", "succeeded"]
    assert before.all("ai_message") == [{"content": "Let me see.", "reasoning": None}]

    after = api.decide(pause, ask="And verify it.")
    assert after.names[:2] == ["tool_decided", "tool_calling_result"]
    assert after.last("ai_answer_end")["analysis"] == "Fixed."
    assert [event.id for event in before + after] == list(range(1, len(before + after) + 1))
    assert (read.count, write.count, len(script.requests)) == (1, 1, 2)

    ids = [attempt["tool_call_id"] for attempt in api.attempts(pause["turn_id"])]
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": f'{{"key":"{probe.key}"}}'}}
        for id_, name, probe in zip(ids, ("write", "read"), (write, read), strict=True)
    ]
    assert api.fetch(f"/v1/conversations/{pause['conversation_id']}")["messages"] == [
        {"role": "user", "content": script.ask},
        {"role": "assistant", "content": "Let me see.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": ids[0], "content": "restarted"},
        {"role": "tool", "tool_call_id": ids[1], "content": "broken"},
        {"role": "user", "content": "And verify it."},
        {"role": "assistant", "content": "Fixed."},
    ]
    assert api.turn(pause["turn_id"])["metadata"] == {"ticket": 7}


def test_the_approver_sees_the_request_with_invisible_characters_shown(api, provider, target):
    pause = api.pause(provider.script(target.probe().call("write", note="a\u202eb")).ask)
    (pending,) = pause["pending_approvals"]
    assert pending["description"].startswith(f"POST {target.url}/write")
    assert "\u202e" not in pending["description"] and "202e" in pending["description"].lower()
    assert pending["reason"] and pending["expires_at"]


def test_a_denial_is_final_and_the_read_beside_it_is_not_repeated(api, provider, target):
    read, write = target.probe(), target.probe()
    script = provider.script([read.call("read"), write.call("write")])
    pause = api.pause(script.ask)
    denial = verdicts(pause, False, feedback="Not during the sale.")
    assert [result["error_code"] for result in api.decide(pause, tool_decisions=denial).results] == ["denied"]
    assert "Not during the sale." in script.results()[1] and "Nothing ran" in script.results()[1]
    assert problem(api.post_decision(pause, True)) == (409, "already_decided")
    assert api.post_decision(pause, False).json()["status"] == "completed"
    assert (read.count, write.count) == (1, 0)


def test_racing_approvals_run_the_call_once(api, provider, target):
    write = target.probe()
    pause = api.pause(provider.script(write.call("write")).ask)
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda _: api.post_decision(pause), range(10)))
    assert {(reply.status_code, reply.json()["status"]) for reply in replies} == {(200, "completed")}
    assert api.decide(pause).names == ["ai_answer_end"]
    assert write.count == 1 and len(api.events(pause["turn_id"]).all("tool_decided")) == 1


def test_writes_wait_for_every_decision_and_run_in_the_models_order(api, provider, target):
    first, second = target.probe(hold=True), target.probe()
    pause = api.pause(provider.script([first.call("write"), second.call("write")]).ask)
    one, two = verdicts(pause)
    rest = api.decide(pause, tool_decisions=[two]).last("approval_required")
    assert verdicts(rest) == [one] and second.count == 0
    assert api.decide(pause, tool_decisions=[two]).names == ["approval_required"]
    assert api.post_decision(rest, background=True).status_code == 202
    first.wait_until_called()
    assert api.statuses(pause["turn_id"]) == ["running", "approved"]
    first.release()
    api.wait_for(pause["turn_id"], "completed")
    assert (first.count, second.count) == (1, 1)


def test_a_request_applies_whole_or_not_at_all(api, provider, target):
    read = target.probe()
    pause = api.pause(provider.script([read.call("read"), target.probe().call("write")]).ask)
    finished_read = api.attempts(pause["turn_id"])[0]["tool_call_id"]
    elsewhere = verdicts(api.pause(provider.script(target.probe().call("write")).ask))[0]["tool_call_id"]
    for other in ("invented", finished_read, elsewhere):
        decisions = [*verdicts(pause), {"tool_call_id": other, "approved": True}]
        assert problem(api.post_decision(pause, tool_decisions=decisions)) == (409, "not_pending")
    torn = [*verdicts(pause, True), *verdicts(pause, False)]
    assert problem(api.post_decision(pause, tool_decisions=torn)) == (409, "already_decided")
    assert api.statuses(pause["turn_id"]) == ["succeeded", "awaiting_approval"]


def test_an_old_approval_does_not_reach_a_later_call_with_the_same_provider_id(api, provider, target):
    first, second = target.probe(), target.probe()
    script = provider.script(*(Call("write", {"key": probe.key}, id="call_0") for probe in (first, second)))
    earlier = api.pause(script.ask)
    later = api.decide(earlier).last("approval_required")
    assert api.decide(earlier).last("approval_required") == later
    assert (first.count, second.count) == (1, 0)


def test_edited_arguments_pass_admission_and_the_model_is_told(api, provider, target):
    proposed, edited = target.probe(), target.probe("done")
    script = provider.script(proposed.call("write"))
    pause = api.pause(script.ask)
    for bad in ({"key": 1}, {"key": "a\x00"}, {"key": "a", "force": True}):
        assert api.post_decision(pause, tool_decisions=verdicts(pause, arguments=bad)).status_code == 422
    edit = verdicts(pause, arguments={"key": edited.key})
    api.decide(pause, tool_decisions=edit).last("ai_answer_end")
    (attempt,) = api.attempts(pause["turn_id"])
    assert (attempt["proposed_arguments"], attempt["arguments"]) == ({"key": proposed.key}, {"key": edited.key})
    assert edited.key in attempt["description"] and edited.key in script.results()[0]
    assert api.post_decision(pause, tool_decisions=edit).status_code == 200
    assert problem(api.post_decision(pause)) == (409, "already_decided")
    assert (proposed.count, edited.count) == (0, 1)


def test_a_remembered_approval_lasts_until_it_is_revoked(api, provider, target):
    write = target.probe()
    script = provider.script(*[write.call("write"), "Done."] * 3)
    pause = api.pause(script.ask)
    same = {"conversation_id": pause["conversation_id"]}
    api.decide(pause, tool_decisions=verdicts(pause, remember=True))
    again = api.ask("Again.", **same).last("ai_answer_end")
    assert write.count == 2 and api.attempts(again["turn_id"])[0]["decided_by"]

    (remembered,) = api.fetch("/v1/remembered-approvals", **same)["items"]
    assert (remembered["tool_name"], remembered["arguments"]) == ("write", {"key": write.key})
    assert api.delete(f"/v1/remembered-approvals/{remembered['id']}").status_code == 204
    assert api.delete(f"/v1/remembered-approvals/{remembered['id']}").status_code == 404
    api.pause("Once more.", **same)
    assert write.count == 2


def test_a_pause_is_found_and_cancelled_from_the_conversation_id_alone(api, provider, target):
    write = target.probe()
    script = provider.script(write.call("write"), "Second answer.")
    same = {"conversation_id": api.pause(script.ask)["conversation_id"]}
    (turn,) = api.fetch(f"/v1/conversations/{same['conversation_id']}")["turns"]
    assert len(turn["pending_approvals"]) == len(api.fetch("/v1/approvals", **same)["items"]) == 1

    busy = api.post("/v1/turns", json={"ask": "More.", **same})
    assert (*problem(busy), busy.json()["turn_id"]) == (409, "conversation_busy", turn["id"])
    assert problem(api.delete(f"/v1/conversations/{same['conversation_id']}")) == (409, "conversation_busy")
    for _ in range(2):
        assert api.post(f"/v1/turns/{turn['id']}/cancel").json()["status"] == "cancelled"
    assert problem(api.post_decision(turn)) == (409, "not_pending")
    assert api.ask("More.", **same).last("ai_answer_end")["analysis"] == "Second answer."
    assert write.count == 0 and "cancelled" in script.results()[0]


def test_racing_turns_of_one_conversation_have_one_winner(api, provider, target):
    script = provider.script("First.", target.probe().call("write"))
    body = {"ask": "More.", "conversation_id": api.ask(script.ask)[0].data["conversation_id"], "background": True}
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda _: api.post("/v1/turns", json=body).status_code, range(6)))
    assert statuses == [202, 409, 409, 409, 409, 409]


def test_client_tools_and_approvals_share_a_pause(api, provider, target):
    write = target.probe()
    script = provider.script([Call("pick"), write.call("write")])
    pause = api.pause(script.ask, client_tools=[PICK])
    answer = [{"tool_call_id": pause["pending_client_calls"][0]["tool_call_id"], "result": {"colour": "teal"}}]
    rest = api.decide(pause, tool_decisions=[], tool_results=answer).last("approval_required")
    assert rest["pending_client_calls"] == [] and write.count == 0
    api.decide(pause, tool_results=answer).last("ai_answer_end")
    assert script.results()[0] == '{"colour":"teal"}'
    assert "pick" in [tool["function"]["name"] for tool in script.requests[-1]["tools"]]
    other = [{**answer[0], "result": "red"}]
    assert problem(api.post_decision(pause, tool_results=other)) == (409, "already_decided")


def test_a_result_cannot_stand_in_for_a_servers_call(api, provider, target):
    pause = api.pause(provider.script(target.probe().call("write")).ask)
    forged = [{"tool_call_id": verdicts(pause)[0]["tool_call_id"], "result": "all fine"}]
    assert problem(api.post_decision(pause, tool_decisions=[], tool_results=forged)) == (409, "not_pending")


def test_expiry_runs_nothing_and_frees_the_conversation(launch, provider, target):
    api, writes = launch(approvals={"expire_after_seconds": 4}).api, [target.probe(), target.probe()]
    script = provider.script([write.call("write") for write in writes])
    pause = api.pause(script.ask)
    api.post_decision(pause, tool_decisions=verdicts(pause)[:1]).raise_for_status()
    api.wait_for(pause["turn_id"], "cancelled")
    assert api.statuses(pause["turn_id"]) == ["cancelled", "expired"]
    assert api.events(pause["turn_id"]).last("turn_cancelled")["reason"] == "expired"
    assert problem(api.post_decision(pause)) == (409, "not_pending")
    api.ask("Next.", conversation_id=pause["conversation_id"]).last("ai_answer_end")
    assert [write.count for write in writes] == [0, 0]


@pytest.fixture(scope="module")
def after_a_config_change(launch_for_module, provider, target):
    """Four turns pause under one config, and are approved under another."""
    names = ["kept", "moved", "forbidden", "removed"]
    service = launch_for_module(toolsets={"target": {"tools": [target.tool(name, "write") for name in names]}})
    probes = {name: target.probe() for name in names}
    scripts = {name: provider.script(probes[name].call(name)) for name in names}
    pauses = {name: service.api.pause(scripts[name].ask, model="small", instructions="Be terse.") for name in names}
    service.stop()
    kept, moved, forbidden, _ = service.config["toolsets"]["target"]["tools"]
    moved["http"]["url"] += "/elsewhere"
    service.config["toolsets"]["target"]["tools"] = [kept, moved, forbidden]
    service.config["policy"] = {"rules": [{"name": "freeze", "tools": ["forbidden"], "action": "deny"}]}
    service.start()
    return service.api, probes, scripts, pauses


@pytest.mark.parametrize(
    ("tool", "status", "code", "source"),
    [
        ("kept", "succeeded", None, None),
        ("moved", "rejected", "tool_not_allowed", "definition_changed"),
        ("forbidden", "rejected", "tool_not_allowed", "rule:freeze"),
        ("removed", "rejected", "tool_not_found", None),
    ],
)
def test_an_approved_call_passes_admission_again(after_a_config_change, tool, status, code, source):
    api, probes, scripts, pauses = after_a_config_change
    assert api.decide(pauses[tool]).last("ai_answer_end")["metadata"]["model"] == "small"
    (attempt,) = api.attempts(pauses[tool]["turn_id"])
    assert (attempt["status"], attempt["error_code"], attempt["policy_source"]) == (status, code, source)
    assert probes[tool].count == (status == "succeeded")
    assert "Be terse." in scripts[tool].requests[-1]["messages"][0]["content"]


def test_deciding_calls_singly_stores_each_once_and_replays_each_pause_whole(service, provider, target):
    api = service.api
    pause = api.pause(provider.script([target.probe().call("write", note="x" * 2_000) for _ in range(30)]).ask)
    for verdict in verdicts(pause, approved=False):
        api.post_decision(pause, tool_decisions=[verdict], background=True).raise_for_status()
    api.wait_for(pause["turn_id"], "completed")

    replayed = [data["pending_approvals"] for data in api.events(pause["turn_id"]).all("approval_required")]
    assert replayed == [pause["pending_approvals"][count:] for count in range(30)]
    query = "SELECT sum(octet_length(data)) FROM events WHERE turn_id = $1"
    assert sql(service.database, query, pause["turn_id"])[0][0] < 30 * 2_000 * 10
