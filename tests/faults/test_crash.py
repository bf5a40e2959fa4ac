"""SIGKILL. One crash catches a turn in each state, and each test looks at what became of one of them."""

from types import SimpleNamespace

import pytest

from tests.faults.scenes import ANSWER, BRISK, hold_call, hold_stream, only_attempt
from tests.support.postgres import sql

KEYS = [
    {"name": "asker", "key": "asker-key-0123456789abcdef", "roles": ["ask"]},
    {"name": "oncall", "key": "oncall-key-0123456789abcdef", "roles": ["ask", "approve"]},
]


@pytest.fixture(scope="module")
def crash(launch_for_module, provider, target):
    service = launch_for_module(worker=BRISK, auth={"keys": KEYS})
    with service.as_key(KEYS[0]["key"]) as asker, service.as_key(KEYS[1]["key"]) as api:
        tools = {
            "read": "read",
            "write": "write",
            "idempotent": "idempotent_write",
            "unsettled": "write",
            "jobless": "write",
        }
        calls = {name: hold_call(api, provider, target, tool) for name, tool in tools.items()}
        stream, waiting = hold_stream(api, provider), target.probe()
        pause = asker.pause(provider.script(waiting.call("write"), ANSWER).ask)
        service.kill()
        lost = (
            "DELETE FROM pgqueuer WHERE payload = (SELECT convert_to(job, 'UTF8') FROM turns WHERE id = $1) RETURNING 1"
        )
        assert sql(service.database, lost, calls["jobless"].turn_id)
        for call in calls.values():
            call.probe.release()
        stream.gate.set()
        service.start()
        for held in (*calls.values(), stream):
            api.wait_for(held.turn_id, "completed")
        yield SimpleNamespace(api=api, asker=asker, stream=stream, pause=pause, waiting=waiting, **calls)


def test_a_read_is_repeated(crash):
    attempt = only_attempt(crash.api, crash.read.turn_id)

    assert (crash.read.probe.count, attempt["status"], attempt["executions"]) == (2, "succeeded", 2)
    assert crash.read.script.results() == [crash.read.probe.body]


def test_a_write_is_not_repeated_and_everyone_is_told(crash):
    attempt = only_attempt(crash.api, crash.write.turn_id)

    assert (crash.write.probe.count, attempt["status"], attempt["executions"]) == (1, "outcome_unknown", 1)
    assert [result["error_code"] for result in crash.api.events(crash.write.turn_id).results] == ["outcome_unknown"]
    assert "may have taken effect" in crash.write.script.results()[0]


def test_an_idempotent_write_is_repeated_with_the_same_key_and_no_second_approval(crash):
    attempt = only_attempt(crash.api, crash.idempotent.turn_id)

    assert attempt["status"] == "succeeded"
    assert [seen.headers["Idempotency-Key"] for seen in crash.idempotent.probe.requests] == [attempt["id"]] * 2
    assert crash.api.events(crash.idempotent.turn_id).names.count("approval_required") == 1


def test_a_half_streamed_step_is_voided_and_restarted(crash):
    events = crash.api.events(crash.stream.turn_id)

    assert events.names[:3] == ["turn_started", "ai_message_delta", "step_restarted"]
    assert events.text == ANSWER.split()[0] + ANSWER
    assert events.last("ai_answer_end")["analysis"] == ANSWER
    assert [event.id for event in events] == list(range(1, len(events) + 1))


def test_a_paused_turn_goes_on_waiting(crash):
    assert crash.waiting.count == 0

    crash.api.decide(crash.pause).last("ai_answer_end")

    assert crash.waiting.count == 1


def test_a_turn_whose_job_was_lost_too_is_picked_up(crash):
    assert (crash.jobless.probe.count, crash.api.statuses(crash.jobless.turn_id)) == (1, ["outcome_unknown"])


def test_a_person_settles_an_unknown_outcome_once(crash):
    def settle(api, held, **finding):
        return api.post(
            f"/v1/tool-call-attempts/{only_attempt(crash.api, held.turn_id)['id']}/settlement", json=finding
        )

    def unsettled_turns():
        found = crash.api.fetch("/v1/tool-call-attempts", status="outcome_unknown", settled=False)["items"]
        return [attempt["turn_id"] for attempt in found]

    held = crash.unsettled
    assert settle(crash.asker, held, happened=False).status_code == 404
    assert settle(crash.api, crash.read, happened=True).status_code == 409
    assert held.turn_id in unsettled_turns()

    first = settle(crash.api, held, happened=True, note="The pods are new")

    finding = first.json()["settlement"]
    assert (finding["happened"], finding["note"], finding["by"]) == (True, "The pods are new", "oncall")
    assert finding["at"] > first.json()["finished_at"]
    assert settle(crash.api, held, happened=True, note="The pods are new").json() == first.json()
    assert settle(crash.api, held, happened=False).json()["code"] == "already_decided"
    assert only_attempt(crash.api, held.turn_id) == first.json()
    assert held.turn_id not in unsettled_turns()


def test_a_turn_that_keeps_losing_its_worker_fails_and_frees_its_conversation(launch, provider, target):
    service = launch(worker={**BRISK, "max_takeovers": 1})
    held = hold_call(service.api, provider, target, "read")

    for runs in (1, 2):
        held.probe.wait_until_called(runs)
        service.kill()
        service.start()

    turn = service.api.wait_for(held.turn_id, "failed")
    assert (turn["error"]["code"], held.probe.count) == ("internal", 2)
    assert "lost its worker" in service.api.events(held.turn_id).last("error")["msg"]
    assert (
        service.api.ask("What now?", conversation_id=turn["conversation_id"]).last("ai_answer_end")["analysis"]
        == ANSWER
    )
