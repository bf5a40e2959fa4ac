"""`inquest ask` and `inquest approvals`: in this process for pipes, and as real processes on a pseudo-terminal."""

import json
import signal
import threading

import pytest

from app.demo.loopback import free_port
from tests.support.provider import Reply


def test_in_a_pipe_the_answer_alone_is_on_standard_output(run, provider, target):
    look = Reply("Looking [red]now[/red]", [target.probe().call("read")])
    script = provider.script(look, Reply("**Disk** is full", failures=["cut"]))
    code, out, err = run("ask", "-", stdin=f"\ufeff{script.ask}\r\nmore\r\n".encode())
    assert (code, out) == (0, "**Disk** is full\n")
    assert "Looking [red]now[/red]" in err
    assert "✓ read" in err
    assert "cost unknown" in err
    assert f"{script.ask}\nmore" in script.requests[0]["messages"][-1]["content"]


def test_a_pause_is_listed_approved_and_followed(run, provider, target):
    probe = target.probe()
    code, out, _ = run("ask", "--json", provider.script(probe.call("write"), "Fixed").ask, stdin=b"y\n")
    turn = json.loads(out)
    assert (code, turn["status"], probe.count) == (3, "paused", 0)
    call_id = turn["pending_approvals"][0]["tool_call_id"]
    assert call_id in run("approvals")[1]
    assert call_id in [call["tool_call_id"] for call in json.loads(run("approvals", "--json")[1])]

    assert run("approvals", "approve", call_id[:-4])[0] == 0
    assert run("ask", "--turn", turn["id"], "-q") == (0, "Fixed\n", "")
    assert run("approvals", "approve", call_id)[0] == 0
    code, _, err = run("approvals", "deny", call_id)
    assert (code, probe.count) == (6, 1)
    assert "already_decided" in err


def test_exit_codes_tell_the_endings_apart(run, api, provider, target):
    code, _, err = run("ask", "-q", provider.script(Reply(failures=[400] * 3)).ask)
    assert code == 1
    assert "A scripted failure" in err
    pause = api.pause(provider.script(target.probe().call("write")).ask)
    api.post(f"/v1/turns/{pause['turn_id']}/cancel")
    assert run("ask", "--turn", pause["turn_id"])[0] == 4
    code, _, err = run("ask", "--preapprove", "write", provider.script(target.probe(status=504).call("write")).ask)
    assert code == 5
    assert "may have taken effect" in err
    code, out, _ = run("ask", "--json", "--model", "nonesuch", "Anything")
    assert (code, json.loads(out)["error"]["code"]) == (6, "invalid_request")
    assert run("ask", "--url", f"http://127.0.0.1:{free_port()}", "Anything")[0] == 7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask"], "Give a question"),
        (["ask", "--turn", "x", "Anything"], "not both"),
        (["ask", "not UTF-8: \udcff"], "cannot be sent"),
        (["ask", "--undo", "nonesuch"], "no call"),
        (["ask", "--undo", "call", "--dry-run"], "takes no question"),
        (["approvals", "preview", "call"], "--arguments"),
        (["approvals", "approve"], "Name the call"),
        (["approvals", "approve", "nonesuch"], "No call that awaits approval"),
        (["approvals", "approve", "call", "--arguments", "[1]"], "JSON object"),
        (["approvals", "approve", "call", "--arguments", '{"n": NaN}'], "not valid JSON"),
        (["approvals", "deny", "call", "--remember"], "only with `approve`"),
    ],
)
def test_bad_usage_names_its_cause(run, arguments, cause):
    code, _, err = run(*arguments)
    assert code == 2
    assert cause in err


def test_prompts_deny_edit_and_follow_up(at_terminal, provider, target):
    gate, denied, edited = threading.Event(), target.probe(), target.probe()
    calls = [denied.call("write", note="\x1b]0;title\x07"), edited.call("write")]
    script = provider.script(Reply("Proposing two changes", calls, gate=gate), "First answer", "Second answer")
    with at_terminal("ask", script.ask) as session:
        session.answer("Proposing", "y")  # Typed ahead, so it must not count.
        gate.set()
        session.answer("Run it?", "")
        session.answer("Run it?", "n")
        session.answer("Reason", "too risky")
        session.answer("Run it?", "e")
        session.answer("as JSON", '{"key": 7}')
        for note, answer in (("roughly", "n"), ("gently", "y")):
            session.answer("as JSON", json.dumps({"key": edited.key, "note": note}))
            session.expect("Your edit of write")
            session.answer("Approve this edit?", answer)
        session.expect("First answer")
        session.answer("Follow up", "And then?")
        session.expect("Second answer")
        session.answer("Follow up", "")
        assert session.exit_code() == 0
    assert "\x1b]" not in session.screen
    assert "too risky" in script.results()[0]
    assert (denied.count, [request.arguments["note"] for request in edited.requests]) == (0, ["gently"])


def test_a_decision_made_elsewhere_withdraws_the_prompt_and_ctrl_c_cancels(at_terminal, api, provider, target):
    first, second = target.probe(), target.probe()
    with at_terminal("ask", provider.script(first.call("write"), second.call("write")).ask) as session:
        session.expect("Run it?")
        inbox = api.fetch("/v1/approvals", limit=1000)["items"]
        [turn_id] = [call["turn_id"] for call in inbox if call["params"].get("key") == first.key]
        api.decide(api.turn(turn_id))
        session.expect(second.key)
        session.expect("Run it?")
        session.process.send_signal(signal.SIGINT)
        assert session.exit_code() == 130
    assert "Traceback" not in session.screen
    assert (api.turn(turn_id)["status"], first.count, second.count) == ("cancelled", 1, 0)
