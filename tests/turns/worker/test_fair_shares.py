"""Who goes first when there is not room for all."""

import threading

import pytest

from tests.support.provider import Reply
from tests.support.waiting import eventually

TENANTS = ("busy", "calm", "capped", "thrifty")


@pytest.fixture(scope="module")
def shared(launch_for_module, provider):
    service = launch_for_module(
        auth={"keys": [{"name": name, "key": name * 8, "roles": ["admin"], "tenant": name} for name in TENANTS]},
        models={"main": provider.model(prices={"input": 1_000_000, "output": 0})},
        worker={"max_running_turns": 2},
        limits={
            "max_queued_turns": 6,
            "tenants": {"capped": {"max_running_turns": 1}, "thrifty": {"max_daily_cost": 15}},
        },
    )
    apis = {name: service.as_key(name * 8) for name in TENANTS}
    yield apis
    for api in apis.values():
        api.close()


class Held:
    """Turns that keep their worker until they are let go."""

    def __init__(self, provider):
        self._provider, self._turns = provider, []

    def script(self):
        return self._provider.script(Reply("Held back", gate=threading.Event()))

    def start(self, api):
        script = self.script()
        self._turns.append((api, api.start(script.ask)["id"]))
        return script

    def alert(self, api):
        script = self.script()
        alert = {"labels": {"alertname": script.ask}, "startsAt": "2026-01-01T00:00:00Z"}
        self._turns.append((api, api.post("/v1/hooks/alertmanager", json={"alerts": [alert]}).json()["turn_ids"][0]))
        return script

    def fill_the_slots(self, api):
        running = [self.start(api), self.start(api)]
        eventually(lambda: all(script.requests for script in running))
        return running

    def cancel_all(self):
        for api, turn_id in reversed(self._turns):
            api.post(f"/v1/turns/{turn_id}/cancel")


@pytest.fixture
def held(provider):
    turns = Held(provider)
    yield turns
    turns.cancel_all()


def next_to_start(running, waiting):
    running.steps[0].gate.set()
    (started,) = eventually(lambda: [script for script in waiting if script.requests])
    return started


def test_a_free_slot_goes_to_the_tenant_that_has_fewest(shared, held):
    running = held.fill_the_slots(shared["busy"])
    earlier, later = held.start(shared["busy"]), held.start(shared["calm"])
    assert next_to_start(running[0], [earlier, later]) is later


def test_a_person_goes_before_an_alert(shared, held):
    running = held.fill_the_slots(shared["busy"])
    alert, question = held.alert(shared["calm"]), held.start(shared["busy"])
    assert next_to_start(running[0], [alert, question]) is question


def test_a_full_queue_refuses_only_the_tenant_that_filled_it(shared, held):
    held.fill_the_slots(shared["busy"])
    for _ in range(6):
        held.start(shared["busy"])
    assert shared["busy"].post("/v1/turns", json={"ask": "More?", "background": True}).status_code == 429
    held.start(shared["calm"])
    held.alert(shared["busy"])


def test_a_tenant_runs_no_more_turns_than_its_limit(shared, held, provider):
    first = held.start(shared["capped"])
    eventually(lambda: first.requests)
    second = held.start(shared["capped"])
    shared["calm"].ask(provider.script().ask).last("ai_answer_end")
    assert not second.requests
    assert next_to_start(first, [second]) is second


def test_a_tenants_daily_cost_stops_its_turns_and_nobody_elses(shared, provider, target):
    def costing_ten(**reply):
        return Reply(**reply, usage={"prompt_tokens": 10, "completion_tokens": 0})

    script = provider.script(*(costing_ten(calls=[target.probe().call("read")]) for _ in range(3)))
    assert shared["thrifty"].ask(script.ask).last("error")["code"] == "budget_exceeded"
    assert len(script.requests) == 2
    refusal = shared["thrifty"].post("/v1/turns", json={"ask": "More?"})
    assert (refusal.status_code, refusal.json()["code"]) == (429, "daily_cost_reached")
    shared["calm"].ask(provider.script().ask).last("ai_answer_end")
