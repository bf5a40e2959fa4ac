"""Plans, several approvers and undo, in the Python client and in the terminal."""

import json
import shlex

import pytest

from app.client import ApiError, Inquest
from tests.support.api import verdicts
from tests.support.levels import Level
from tests.support.provider import Reply
from tests.support.team import DIFF, key_of, team_config


@pytest.fixture(scope="module")
def service(launch_for_module, target):
    return launch_for_module(**team_config(target))


@pytest.fixture
def bo(service):
    with service.as_key(key_of("bo")) as api:
        yield api


def as_(name):
    return "--key", key_of(name)


def suggested(text, about):
    """The arguments of the printed command that mentions `about`."""
    (line,) = [line for line in text.splitlines() if "with: inquest" in line and about in line]
    return shlex.split(line.partition("with: inquest")[2])


async def test_the_client_previews_approves_and_undoes(service, provider, target):
    level = Level.on(target)
    async with Inquest(service.url, key_of("ana")) as inquest:
        turn = await inquest.ask(provider.script(Reply("Too loud.", [level.call()])).ask)
        (call,) = turn.pending_approvals
        assert (call.plan.detail, call.plan.undoable, call.rationale) == ("debug", True, "Too loud.")

        level.state.body = "trace"
        edit = await inquest.preview(call.attempt_id, level.arguments("error"))
        level.state.body = "debug"
        with pytest.raises(ApiError, match="not_as_shown"):
            await inquest.decide(turn.id, call.approve(edit=edit))
        await inquest.wait(await inquest.decide(turn.id, call.approve()))

        undo = await inquest.wait(await inquest.undo(call.attempt_id))
        assert undo.pending_approvals[0].undoes == call.attempt_id
        await inquest.wait(await inquest.decide(undo.id, undo.pending_approvals[0].approve()))
    assert level.written == ["info", "debug"]


def test_the_prompt_shows_the_plan_and_asks_each_version_once(at_terminal, bo, provider, target):
    level = Level.on(target, DIFF)
    pause = bo.pause(provider.script(Reply("Too loud.", [level.call("off")]), "Quiet now").ask)
    with at_terminal("ask", "--turn", pause["turn_id"], "--wait", *as_("ana")) as session:
        for fact in ("Target", "level: debug", "s ago", "Can be undone", "“Too loud.”", "0 of 2, from dba"):
            session.expect(fact)
        session.answer("Run it?", "y")
        session.expect("approved by ana; it has 1 of 2")
        session.expect("Waiting for a decision")

        bo.post_decision(pause, tool_decisions=verdicts(pause, arguments=level.arguments("off for now")))
        session.expect("By bo. These are not")
        session.answer("Run it?", "y")
        session.expect("Quiet now")
        session.expect("inquest ask --undo call_")
        session.answer("Follow up", "")
        assert session.exit_code() == 0
    assert (session.screen.count("Run it?"), level.written) == (2, ["off for now"])


def test_an_edit_made_elsewhere_replaces_the_question(at_terminal, bo, provider, target):
    level = Level.on(target)
    pause = bo.pause(provider.script(level.call("off")).ask)
    with at_terminal("ask", "--turn", pause["turn_id"], *as_("ana")) as session:
        session.expect("Run it?")
        bo.post_decision(pause, tool_decisions=verdicts(pause, arguments=level.arguments("offline")))
        session.expect("offline")
        session.answer("Run it?", "l")
        assert session.exit_code() == 3
    assert not level.written


def test_the_printed_commands_approve_what_was_shown_and_undo_it(run, bo, provider, target):
    level = Level.on(target)
    pause = bo.pause(provider.script(level.call()).ask)
    call_id = pause["pending_approvals"][0]["tool_call_id"]

    _, out, err = run("approvals", "preview", call_id, "--arguments", json.dumps(level.arguments("off")), *as_("ana"))
    assert "Your edit of set_level" in out
    assert "still waits for someone else. Approvals: 1 of 2" in run(*suggested(err, call_id), *as_("ana"))[1]
    code, _, err = run("approvals", "approve", call_id, *as_("bo"))
    assert (code, "ana has edited" in err, level.written) == (6, True, [])
    assert run(*suggested(run("approvals", *as_("bo"))[2], call_id), *as_("bo"))[1].startswith("Approved")

    undo = suggested(run("ask", "--turn", pause["turn_id"], *as_("bo"))[2], "--undo")
    code, out, _ = run(*undo, "--json", *as_("bo"))
    assert code == 3
    bo.decide(json.loads(out))
    assert level.written == ["off", "debug"]
    assert "already been undone" in run(*undo, *as_("bo"))[2]


def test_a_missing_stale_or_failed_plan_is_told_plainly(run, bo, provider, target):
    level, gone = Level.on(target), Level.on(target, "no such service", status=404)
    pause = bo.pause(provider.script(gone.call(), [level.call(), target.probe().call("write")]).ask)
    assert "No plan." in run("ask", "--turn", pause["turn_id"], *as_("bo"))[2]
    level.state.body = "warning"
    bo.decide(pause)
    told = " ".join(run("ask", "--turn", pause["turn_id"], *as_("bo"))[2].split())
    assert "no plan could be made. Cause:" in told and "no such service" in told
    assert "no longer what was shown. What differs: the change itself." in told
