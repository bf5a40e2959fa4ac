"""Healthy replicas: any of them serves any stream, decision or cancel."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.scenes import ANSWER, assert_serves_a_turn, hold_stream
from tests.support.api import Events
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def replicas(launch_for_module, postgres):
    """Two that only serve the API and one that only works, all started at once on an empty database."""
    database = postgres.new_database()
    started = [launch_for_module(database, flags=["--role", role], wait=False) for role in ("api", "api", "worker")]
    return [service.wait_until_ready() for service in started]


def test_a_worker_only_replica_runs_turns_and_has_no_api(replicas, provider, target):
    one, two, worker = replicas

    assert_serves_a_turn(one.api, two.api, provider, target)
    assert worker.api.post("/v1/turns", json={"ask": "Hello?"}).status_code == 404
    assert worker.api.get("/metrics").status_code == 200


def test_a_client_leaves_one_replica_in_mid_answer_and_returns_on_another(replicas, provider):
    one, two, _ = replicas
    held = hold_stream(one.api, provider)
    path = f"/v1/turns/{held.turn_id}/events"

    with one.api.live("GET", path) as events:
        seen = Events([next(events), next(events)])
    with two.api.live("GET", path, headers={"Last-Event-ID": str(seen[-1].id)}) as events:
        held.gate.set()
        seen += events

    assert seen.text == ANSWER
    assert seen == one.api.events(held.turn_id)


@pytest.mark.parametrize("second", [True, False])
def test_decisions_that_race_on_two_replicas_run_a_write_at_most_once(replicas, provider, target, second):
    one, two, _ = replicas
    for _ in range(8):
        probe = target.probe()
        pause = one.api.pause(provider.script(probe.call("write"), ANSWER).ask)

        with ThreadPoolExecutor() as threads:
            racing = [
                threads.submit(one.api.post_decision, pause),
                threads.submit(two.api.post_decision, pause, second),
            ]
        codes = [response.result().status_code for response in racing]

        assert sorted(codes) == [200, 200 if second else 409]
        assert probe.count == (codes[0] == 200)
        assert len(two.api.events(pause["turn_id"]).all("tool_decided")) == 1


def test_one_idempotency_key_on_two_replicas_gives_one_turn(replicas, provider):
    for _ in range(8):
        script = provider.script(ANSWER)
        request = {"json": {"ask": script.ask}, "headers": {"Idempotency-Key": script.ask}}

        with ThreadPoolExecutor() as threads:
            racing = [threads.submit(replica.api.post, "/v1/turns", **request) for replica in replicas[:2]]

        assert len({response.result().json()["id"] for response in racing}) == len(script.requests) == 1


def test_a_cancel_stops_a_model_stream_on_another_replica(replicas, provider, target):
    one, two, _ = replicas
    proposed = target.probe()
    held = hold_stream(one.api, provider, proposed.call("read"))

    with one.api.live("GET", f"/v1/turns/{held.turn_id}/events") as events:
        assert two.api.post(f"/v1/turns/{held.turn_id}/cancel").json()["status"] == "cancelled"
        seen = Events(events)
    held.gate.set()
    assert_serves_a_turn(one.api, two.api, provider, target)

    seen.last("turn_cancelled")
    assert (proposed.count, two.api.events(held.turn_id)) == (0, seen)


def test_a_cancel_keeps_what_had_finished_and_starts_nothing_more(replicas, provider, target):
    one, two, _ = replicas
    done, running, later = target.probe(), target.probe(hold=True), target.probe()
    script = provider.script([probe.call("write") for probe in (done, running, later)], ANSWER)
    pause = one.api.pause(script.ask)
    one.api.post_decision(pause, background=True)
    running.wait_until_called()

    assert two.api.post(f"/v1/turns/{pause['turn_id']}/cancel").json()["status"] == "cancelled"
    running.release()

    assert one.api.statuses(pause["turn_id"]) == ["succeeded", "outcome_unknown", "cancelled"]
    one.api.ask("What happened?", conversation_id=pause["conversation_id"]).last("ai_answer_end")
    assert script.results()[0] == done.body
    assert (done.count, running.count, later.count, len(script.requests)) == (1, 1, 0, 2)


def test_two_workers_share_a_port_and_are_replaced_when_they_die(launch, provider, target):
    service = launch(flags=["--workers", "2"], worker={"takeover_after_seconds": 3})

    def workers():
        children = psutil.Process(service.process.pid).children()
        return {child for child in children if "spawn_main" in str(child.as_dict(["cmdline"]))}

    for _ in range(6):
        assert_serves_a_turn(service.api, service.api, provider, target)
    held = hold_stream(service.api, provider)
    first = workers()
    assert len(first) == 2

    for process in first:
        process.kill()
    eventually(lambda: not any(process.is_running() for process in first))
    held.gate.set()

    second = eventually(lambda: len(fresh := workers() - first) == 2 and fresh)
    assert service.api.wait_for(held.turn_id, "completed")["analysis"] == ANSWER
    assert service.stop() == 0
    assert not any(process.is_running() for process in second)
