"""Turns brought to the moment at which a fault will strike."""

import threading
import time
from dataclasses import dataclass

from tests.support.provider import Reply, Script
from tests.support.target import Probe
from tests.support.waiting import eventually

BRISK = {"takeover_after_seconds": 2}
# For tests that a healthy worker keeps its turn: a busy machine must not be able to make it look dead.
STEADY = {"takeover_after_seconds": 3}
# Longer than any test waits, so a turn that moves on was handed over, not taken over.
NEVER = {"takeover_after_seconds": 600}
ANSWER = "The pool was too small."


@dataclass
class HeldCall:
    turn_id: str
    probe: Probe
    script: Script


@dataclass
class HeldStream:
    turn_id: str
    gate: threading.Event
    script: Script


def hold_call(api, provider, target, tool):
    """Returns once the tool is running, and the target keeps it waiting."""
    probe = target.probe(hold=True)
    script = provider.script(probe.call(tool), ANSWER)
    turn_id = api.start(script.ask)["id"]
    if "write" in tool:
        assert api.post_decision(api.wait_for(turn_id, "paused"), background=True).status_code == 202
    probe.wait_until_called()
    return HeldCall(turn_id, probe, script)


def hold_stream(api, provider, *calls):
    """Returns once the first word of a reply is committed, and the model keeps the rest back."""
    gate = threading.Event()
    script = provider.script(Reply(ANSWER, list(calls), gate=gate), ANSWER)
    turn_id = api.start(script.ask)["id"]
    with api.live("GET", f"/v1/turns/{turn_id}/events") as events:
        next(event for event in events if event.name == "ai_message_delta")
    return HeldStream(turn_id, gate, script)


def outlast_takeover(worker):
    """Nothing marks a takeover that does not happen, so this waits until one would have."""
    time.sleep(worker["takeover_after_seconds"] + 2)


def only_attempt(api, turn_id):
    (attempt,) = api.attempts(turn_id)
    return attempt


def assert_kept(api, held):
    """The call ran once, and its result reached the journal and the model."""
    held.probe.release()
    api.wait_for(held.turn_id, "completed")
    assert (held.probe.count, api.statuses(held.turn_id)) == (1, ["succeeded"])
    assert held.script.results() == [held.probe.body]


def assert_serves_a_turn(front, back, provider, target):
    """Asked through one client, and approved through another."""
    read, write = target.probe(), target.probe()
    script = provider.script([read.call("read"), write.call("write")], ANSWER)
    events = back.decide(front.pause(script.ask))
    assert events.last("ai_answer_end")["analysis"] == events.text == ANSWER
    assert (read.count, write.count) == (1, 1)
    assert front.statuses(events[-1].data["turn_id"]) == ["succeeded", "succeeded"]


def wait_until_back(*services):
    eventually(lambda: all(service.is_ready() for service in services))
