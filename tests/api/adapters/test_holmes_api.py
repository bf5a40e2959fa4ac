import json

import pytest

from tests.support.api import verdicts
from tests.support.provider import Call, Reply

SYSTEM = {"role": "system", "content": "The client's own prompt."}
ISSUE = {"source": "prometheus", "description": "500s", "subject": {}, "context": {}}


def chat(api, **fields):
    return api.sse("POST", "/api/chat", json={"ask": "", "stream": True, "enable_tool_approval": True, **fields})


def resuming(pause, **fields):
    return {"ask": "", "conversation_history": pause["conversation_history"], **fields}


def test_a_pause_is_resumed_by_its_history_and_only_once(api, provider, target):
    read, write = target.probe("x" * 5000), target.probe("restarted")
    script = provider.script(Reply("Looking.", [read.call("read"), write.call("write")]), "Fixed.")
    before = chat(api, ask=script.ask, unknown_field=1)
    pause = before.last("approval_required")
    assert [(r["status"], len(r["data"])) for r in before.results] == [("success", 5000), ("approval_required", 0)]
    assert [message["role"] for message in pause["conversation_history"]] == ["system", "user", "assistant", "tool"]
    assert [call.get("pending_approval") for call in pause["conversation_history"][2]["tool_calls"]] == [None, True]

    resume = resuming(pause, tool_decisions=verdicts(pause, save_prefixes=["x"]))
    after = chat(api, **resume)
    assert after.names == ["tool_calling_result", "token_count", "ai_answer_end"]
    assert after.results[0]["data"] == "restarted"
    assert "approval_token" not in json.dumps(after[-1].data)
    assert chat(api, **resume).last("ai_answer_end") == after[-1].data
    assert (read.count, write.count) == (1, 1)


def test_a_call_left_out_is_denied_for_good(api, provider, target):
    named, left_out = target.probe(), target.probe()
    pause = chat(api, ask=provider.script([named.call("write"), left_out.call("write")]).ask).last("approval_required")
    assert sorted(r["status"] for r in chat(api, **resuming(pause, tool_decisions=verdicts(pause)[:1])).results) == [
        "error",
        "success",
    ]
    assert api.post("/api/chat", json=resuming(pause, tool_decisions=verdicts(pause))).status_code == 409
    assert (named.count, left_out.count) == (1, 0)


def test_a_repeated_resume_leaves_the_next_pause_alone(api, provider, target):
    script = provider.script(target.probe().call("write"), target.probe().call("write"))
    first = chat(api, ask=script.ask).last("approval_required")
    resume = resuming(first, tool_decisions=verdicts(first))
    assert chat(api, **resume).last("approval_required") == chat(api, **resume).last("approval_required")


def test_what_runs_is_the_stored_call(api, provider, target):
    shown, swapped = target.probe(), target.probe()
    pause = chat(api, ask=provider.script(shown.call("write")).ask).last("approval_required")
    edited = json.loads(json.dumps(pause).replace(shown.key, swapped.key))
    invented = json.loads(json.dumps(edited))
    invented["conversation_history"][-1]["tool_calls"][0]["approval_token"] = "made up"
    assert api.post("/api/chat", json=resuming(invented, tool_decisions=verdicts(pause))).status_code == 404
    assert (shown.count, swapped.count) == (0, 0)
    chat(api, **resuming(edited, tool_decisions=verdicts(pause))).last("ai_answer_end")
    assert (shown.count, swapped.count) == (1, 0)


def test_a_new_question_cancels_the_pending_calls(api, provider, target):
    write = target.probe()
    script = provider.script(write.call("write"), "As you wish.")
    pause = chat(api, ask=script.ask).last("approval_required")
    assert chat(api, **resuming(pause, ask="Never mind.")).last("ai_answer_end")["analysis"] == "As you wish."
    assert "cancelled" in script.results()[0]
    assert api.post("/api/chat", json=resuming(pause, tool_decisions=verdicts(pause))).status_code == 409
    assert write.count == 0


def test_without_approval_a_write_is_refused_and_the_chat_goes_on(api, provider, target):
    write = target.probe()
    reply = api.post("/api/chat", json={"ask": provider.script(write.call("write"), "I could not.").ask}).json()
    assert (reply["analysis"], reply["pending_approvals"], reply["follow_up_actions"]) == ("I could not.", None, [])
    assert reply["tool_calls"][0]["result"]["status"] == "error" and write.count == 0


def test_frontend_tools_pause_or_answer_at_once(api, provider):
    tools = [
        {"name": "pick", "description": "Pick"},
        {"name": "show", "description": "Show", "mode": "noop", "noop_response": "Shown."},
    ]
    script = provider.script([Call("show"), Call("pick", {"of": 3})])
    pause = chat(api, ask=script.ask, frontend_tools=tools, enable_tool_approval=False).last("approval_required")
    (pending,) = pause["pending_frontend_tool_calls"]
    assert pending["arguments"] == {"of": 3}
    chat(api, **resuming(pause, frontend_tool_results=[{**pending, "result": "two"}])).last("ai_answer_end")
    assert script.results() == ["Shown.", "two"]


def test_a_ragged_history_is_mended_and_its_prompt_replaced(api, provider, target):
    script, write = provider.script(), target.probe()
    calls = [write.call("write").wire(), Call("read", "{broken", id="twin").wire(), Call("a.b", id="twin").wire()]
    history = [
        SYSTEM,
        {"role": "user", "content": [{"type": "text", "text": script.ask}]},
        {"role": "tool", "tool_call_id": "orphan", "content": "stray"},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "twin", "content": "first twin"},
        {"role": "assistant", "content": ""},
    ]
    image = "data:image/png;base64,AAAA"
    chat(api, ask="Look.", conversation_history=history, images=[image], additional_system_prompt="Be brief.")
    prompt, *_, question = script.requests[0]["messages"]
    assert "Be brief." in prompt["content"] and SYSTEM["content"] not in json.dumps(script.requests)
    assert question["content"][1] == {"type": "image_url", "image_url": {"url": image}}
    assert script.results()[1] == "first twin" and write.count == 0


@pytest.mark.parametrize(
    "fields",
    [{"conversation_history": [{"role": "user", "content": "x"}]}, {"model": "gone"}, {"ask": ""}, {"images": ["/a"]}],
)
def test_bad_requests_have_a_detail(api, fields):
    reply = api.post("/api/chat", json={"ask": "x", **fields})
    assert reply.status_code == 422 and reply.json()["detail"]


def test_a_providers_refusal_is_an_error(api, provider):
    script = provider.script(Reply(failures=[401, 401]))
    assert chat(api, ask=script.ask).last("error").items() >= {"error_code": 1, "success": False}.items()
    assert api.post("/api/chat", json={"ask": script.ask}).status_code == 502


def test_an_investigation_never_pauses_and_has_the_default_sections(api, provider, target):
    write = target.probe()
    request = {**ISSUE, "title": provider.script(write.call("write"), "## Key Findings\nThe disk is full.").ask}
    whole = api.post("/api/investigate", json=request).json()
    streamed = api.sse("POST", "/api/stream/investigate", json=request).last("ai_answer_end")
    for answer in (whole, streamed):
        assert (answer["sections"]["Key Findings"], answer["instructions"]) == ("The disk is full.", [])
        assert next(iter(answer["sections"])) == "Alert Explanation"
    assert len(whole["tool_calls"]) == 1 and write.count == 0


def test_a_workload_check_answers_in_json_text(api, provider):
    verdict = {"workload_healthy": False, "root_cause_summary": "It is out of memory."}
    request = {"ask": provider.script(json.dumps(verdict)).ask, "resource": {"name": "web"}, "instructions": ["Look."]}
    reply = api.post("/api/workload_health_check", json=request).json()
    assert (json.loads(reply["analysis"]), reply["instructions"]) == (verdict, ["Look."])


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("issue_chat", {"issue_type": "t", "investigation_result": {"result": "FOUND", "tools": [{"output": "SAW"}]}}),
        (
            "workload_health_chat",
            {"resource": {}, "workload_health_result": {"analysis": "FOUND", "tools": [{"output": "SAW"}]}},
        ),
    ],
)
def test_a_chat_about_earlier_work_is_given_its_record(api, provider, path, fields):
    script = provider.script("Because.")
    assert api.post(f"/api/{path}", json={"ask": script.ask, **fields}).json()["analysis"] == "Because."
    assert all(word in json.dumps(script.requests) for word in ("FOUND", "SAW"))


def test_the_model_list_is_json_in_a_string(api):
    assert api.fetch("/api/model") == {"model_name": '["main", "small"]'}


def test_a_body_needs_no_content_type_unless_a_browser_sends_it(api, provider):
    script = provider.script("Because.")
    body = json.dumps({"ask": script.ask})
    assert api.post("/api/chat", content=body, headers={"Origin": "https://elsewhere.example"}).status_code == 403
    for headers in ({"Sec-Fetch-Site": "same-origin"}, {"Content-Type": "text/plain"}):
        assert api.post("/api/chat", content=body, headers=headers).status_code == 422
    assert api.post("/v1/turns", content=body).status_code == 422 and not script.requests
    assert api.post("/api/chat", content=body).json()["analysis"] == "Because."


@pytest.mark.parametrize(("passed", "status"), [(True, "pass"), (False, "fail")])
def test_a_check_passes_or_fails_and_never_pauses(api, provider, target, passed, status):
    write = target.probe()
    script = provider.script(write.call("write"), json.dumps({"rationale": "2 of 3 are up.", "passed": passed}))
    request = {"query": script.ask, "name": "web", "timeout": 30, "mode": "alert", "destinations": [{"type": "slack"}]}
    reply = api.post("/api/checks/execute", json=request).json()
    assert (reply["status"], reply["rationale"], reply["model_used"]) == (status, "2 of 3 are up.", "main")
    assert [sent["status"] for sent in reply["notifications"] or ()] == ([] if passed else ["skipped"])
    assert write.count == 0 and api.turn(reply["turn_id"])["metadata"] == {"check": "web"}


def test_a_check_whose_turn_fails_is_an_error(api, provider):
    reply = api.post("/api/checks/execute", json={"query": provider.script(Reply(failures=[401])).ask}).json()
    assert reply["status"] == "error" and reply["error"] in reply["message"]
