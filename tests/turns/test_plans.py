"""Promise 7 through the real service: plans, drift, edits and undo."""

import pytest

from tests.support.api import verdicts
from tests.support.levels import Level, levels_toolset
from tests.support.provider import Reply
from tests.support.target import TARGET_TOKEN


@pytest.fixture(scope="module")
def api(launch_for_module, target):
    return launch_for_module(toolsets={"target": target.toolset(), "levels": levels_toolset(target)}).api


def codes(events):
    return [result["error_code"] for result in events.results]


def path(api, turn_id, action, index=0):
    return f"/v1/tool-call-attempts/{api.attempts(turn_id)[index]['id']}/{action}"


def applied(api, provider, level):
    """The pause of a write that has since been approved, and has taken effect."""
    pause = api.pause(provider.script(level.call()).ask)
    assert codes(api.decide(pause)) == [None]
    level.state.body = "info"
    return pause


def test_the_plan_and_the_rationale_are_shown_redacted_and_journalled(api, provider, target):
    level, plain = Level.on(target, f"debug \u202e{TARGET_TOKEN}"), target.probe()
    pause = api.pause(provider.script(Reply("It is too loud.", [level.call(), plain.call("write")])).ask)

    planned, unplanned = pause["pending_approvals"]
    assert planned["plan"]["detail"] == "debug \\u202e[REDACTED]"
    assert not planned["plan"]["undoable"], "its inverse would hold a secret"
    assert unplanned["plan"] is None
    assert planned["rationale"] == unplanned["rationale"] == "It is too loud."
    assert api.fetch("/v1/approvals", turn_id=pause["turn_id"])["items"][0]["plan"]["id"] == planned["plan"]["id"]
    assert not level.written

    assert codes(api.decide(pause)) == [None, None]
    assert level.written == ["info"]
    assert api.attempts(pause["turn_id"])[0]["plan"]["detail"] == planned["plan"]["detail"]


@pytest.mark.parametrize(("change", "told"), [({"body": "warning"}, "is now"), ({"status": 404}, "404")])
def test_a_write_whose_plan_has_moved_is_refused_and_the_model_is_told_how(api, provider, target, change, told):
    level = Level.on(target)
    script = provider.script(level.call())
    pause = api.pause(script.ask)
    vars(level.state).update(change)

    assert codes(api.decide(pause)) == ["stale_plan"]
    assert not level.written
    assert told in script.results()[0]
    assert api.attempts(pause["turn_id"])[0]["executions"] == 0


def test_a_moved_target_can_be_previewed_afresh_and_approved_as_it_now_is(api, provider, target):
    level = Level.on(target)
    pause = api.pause(provider.script(level.call()).ask)
    level.state.body = "warning"
    fresh = api.post(path(api, pause["turn_id"], "plan"), json={}).json()["plan"]

    assert codes(api.decide(pause, tool_decisions=verdicts(pause, plan_id=fresh["id"]))) == [None]
    assert api.attempts(pause["turn_id"])[0]["plan"]["detail"] == "warning"


def test_a_change_in_a_part_that_is_not_shown_is_noticed(api, provider, target):
    level = Level.on(target, "a" * 50_000 + "1" + "z" * 50_000)
    pause = api.pause(provider.script(level.call()).ask)
    assert "characters omitted" in pause["pending_approvals"][0]["plan"]["detail"]
    level.state.body = level.state.body.replace("1", "2")
    assert codes(api.decide(pause)) == ["stale_plan"]


def test_a_stale_write_may_be_proposed_anew_however_often(api, provider, target):
    level = Level.on(target)
    pause = api.pause(provider.script(*[level.call() for _ in range(3)]).ask)
    for moved_to in ("warning", "error"):
        level.state.body = moved_to
        pause = api.decide(pause).last("approval_required")
        assert pause["pending_approvals"][0]["plan"]["detail"] == moved_to
    assert codes(api.decide(pause)) == [None]


def test_nobody_is_asked_when_no_plan_can_be_made(api, provider, target):
    level = Level.on(target, "no such service", status=404)
    script = provider.script(level.call())
    assert codes(api.ask(script.ask)) == ["plan_failed"]
    assert "no such service" in script.results()[0]


def test_a_call_that_is_not_admitted_is_not_planned(api, provider, target):
    level = Level.on(target)
    assert codes(api.ask(provider.script(level.call()).ask, disallowed_tools=["set_level"])) == ["tool_not_allowed"]
    assert level.state.count == 0


def test_a_dry_run_gives_the_model_the_plan(api, provider, target):
    level = Level.on(target)
    script = provider.script(level.call())
    turn_id = api.ask(script.ask, dry_run=True).last("ai_answer_end")["turn_id"]
    assert api.statuses(turn_id) == ["skipped"]
    assert "debug" in script.results()[0]
    assert not level.written


def test_a_write_that_needs_nobody_is_held_to_its_plan_too(api, provider, target):
    first, level = target.probe(hold=True), Level.on(target)
    turn = api.start(provider.script([first.call("write"), level.call()]).ask, preapproved_tools=["*"])
    first.wait_until_called()
    level.state.body = "warning"
    first.release()
    api.wait_for(turn["id"], "completed")
    assert [attempt["error_code"] for attempt in api.attempts(turn["id"])] == [None, "stale_plan"]


def test_a_remembered_approval_covers_only_the_same_plan(api, provider, target):
    level, between = Level.on(target), target.probe(hold=True)
    pause = api.pause(provider.script(level.call(), level.call(), between.call("read"), level.call()).ask)
    api.post_decision(pause, tool_decisions=verdicts(pause, remember=True), background=True)
    between.wait_until_called()
    assert level.written == ["info", "info"]
    level.state.body = "warning"
    between.release()
    api.wait_for(pause["turn_id"], "paused", "completed")
    assert level.written == ["info", "info"]


def test_an_edit_can_be_previewed_and_is_then_held_to_that_plan(api, provider, target):
    level, other = Level.on(target), Level.on(target, "trace")
    pause = api.pause(provider.script(level.call()).ask)
    url = path(api, pause["turn_id"], "plan")

    def decide(plan_id):
        return api.post_decision(pause, tool_decisions=verdicts(pause, arguments=other.arguments(), plan_id=plan_id))

    preview = api.post(url, json={"arguments": other.arguments()}).json()
    assert (preview["plan"]["detail"], other.writes.key in preview["description"]) == ("trace", True)
    assert api.turn(pause["turn_id"])["pending_approvals"][0]["params"] == level.arguments()
    missing = Level.on(target, status=404)
    assert api.post(url, json={"arguments": missing.arguments()}).json()["error_code"] == "plan_failed"

    other.state.body = "error"
    assert decide(preview["plan"]["id"]).json()["code"] == "not_as_shown"
    other.state.body = "trace"
    assert decide(preview["plan"]["id"]).json()["status"] == "completed"
    assert (level.written, other.written) == ([], ["info"])
    assert api.attempts(pause["turn_id"])[0]["plan"]["detail"] == "trace"
    assert api.post(url, json={}).json()["code"] == "not_pending"


@pytest.mark.parametrize(("now", "code", "written"), [("debug", None, ["error"]), ("warning", "stale_plan", [])])
def test_an_edit_that_was_not_previewed_does_not_take_in_drift(api, provider, target, now, code, written):
    level = Level.on(target)
    pause = api.pause(provider.script(level.call()).ask)
    level.state.body = now
    assert codes(api.decide(pause, tool_decisions=verdicts(pause, arguments=level.arguments("error")))) == [code]
    assert level.written == written


def test_undo_proposes_the_inverse_asks_and_never_calls_the_model(api, provider, target):
    level = Level.on(target)
    script = provider.script(level.call())
    pause = api.pause(script.ask)
    url = path(api, pause["turn_id"], "undo")
    assert api.post(url).json()["code"] == "not_undoable"
    api.decide(pause)
    level.state.body, model_calls = "info", len(script.requests)

    undo = api.post(url, headers={"Idempotency-Key": "once"}).json()
    (pending,) = undo["pending_approvals"]
    assert (pending["params"], pending["plan"]["detail"]) == (level.arguments("debug"), "info")
    assert (undo["conversation_id"], pending["undoes"]) == (pause["conversation_id"], url.split("/")[-2])
    assert api.post(url, headers={"Idempotency-Key": "once"}).json()["id"] == undo["id"]
    assert api.post(url).json()["code"] == "conversation_busy"

    assert api.decide(undo).last("ai_answer_end")["analysis"] == "The change was undone."
    assert (level.written, len(script.requests)) == (["info", "debug"], model_calls)
    assert api.post(url).json()["code"] == "not_undoable"

    api.ask("What happened?", conversation_id=pause["conversation_id"]).last("ai_answer_end")
    assert len(script.results()) == 2


def test_an_undo_that_did_not_run_says_so_and_can_be_tried_again(api, provider, target):
    level = Level.on(target)
    url = path(api, applied(api, provider, level)["turn_id"], "undo")
    undo = api.post(url).json()
    level.state.body = "warning"
    assert "not undone" in api.decide(undo).last("ai_answer_end")["analysis"]
    assert "not undone" in api.decide(api.post(url).json(), approved=False).last("ai_answer_end")["analysis"]
    assert level.written == ["info"]


def test_an_unknown_outcome_can_be_undone_only_once_it_is_settled(api, provider, target):
    level, plain = Level.on(target), target.probe()
    level.writes.status = 504
    pause = api.pause(provider.script([level.call(), plain.call("write")]).ask)
    assert codes(api.decide(pause)) == ["outcome_unknown", None]
    assert "no inverse" in api.post(path(api, pause["turn_id"], "undo", 1)).json()["detail"]
    assert "Settle it first" in api.post(path(api, pause["turn_id"], "undo")).json()["detail"]
    api.post(path(api, pause["turn_id"], "settlement"), json={"happened": True})
    assert api.post(path(api, pause["turn_id"], "undo")).json()["status"] == "paused"


def test_an_undo_asks_despite_an_allow_rule_and_obeys_its_callers_tools(launch, provider, target):
    keys = [
        {"name": "wide", "key": "w" * 32, "roles": ["admin"]},
        {"name": "narrow", "key": "n" * 32, "roles": ["ask", "approve"], "tools": ["read"]},
        {"name": "approver", "key": "p" * 32, "roles": ["approve"]},
    ]
    toolsets = {"levels": levels_toolset(target)}
    service, level = (
        launch(toolsets=toolsets, policy={"rules": [{"action": "allow"}]}, auth={"keys": keys}),
        Level.on(target),
    )
    with service.as_key("w" * 32) as wide, service.as_key("n" * 32) as narrow, service.as_key("p" * 32) as approver:
        url = path(wide, wide.ask(provider.script(level.call()).ask).last("ai_answer_end")["turn_id"], "undo")
        assert approver.post(url).status_code == 403
        assert "tool_not_allowed" in narrow.post(url).json()["analysis"]
        assert wide.post(url).json()["status"] == "paused"
    assert level.written == ["info"]
