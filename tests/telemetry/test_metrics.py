import subprocess
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import require_program
from tests.support.provider import Call, Reply
from tests.support.waiting import eventually

TURNS = 6


def scrape(api):
    """By name and label values, in the order of the labels' names."""
    return {
        (sample.name.removeprefix("inquest_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").text)
        for sample in family.samples
    }


def test_workers_count_together_and_start_afresh_with_their_replica(launch, provider, target, tmp_path):
    priced = provider.model(prices={"input": 1_000, "output": 10_000})
    sections = {"models": {"main": priced}, "worker": {"takeover_after_seconds": 3}}
    service = launch(flags=["--workers", "2"], env={"PROMETHEUS_MULTIPROC_DIR": tmp_path}, **sections)
    api, usage = service.api, {"prompt_tokens": 100, "completion_tokens": 10}
    for number in range(TURNS):
        calls = [target.probe().call("read"), target.probe(status=502).call("write"), Call(f"made_up_{number}")]
        pause = api.pause(provider.script(Reply(calls=calls, usage=usage), Reply("Done.", usage=usage)).ask)
        assert scrape(api)["open_turns", "paused"] == 1
        api.decide(pause, number % 2 == 0).last("ai_answer_end")
        api.post_decision(pause, number % 2 == 0)
    expected = {
        ("turns_started_total",): TURNS,
        ("turns_finished_total", "", "completed"): TURNS,
        ("turn_duration_seconds_count",): TURNS,
        ("model_calls_total", "main", "ok"): 2 * TURNS,
        ("tokens_total", "prompt", "main"): 200 * TURNS,
        ("tokens_total", "completion", "main"): 20 * TURNS,
        ("cost_usd_total", "main"): 0.4 * TURNS,
        ("tool_calls_total", "succeeded", "read"): TURNS,
        ("tool_calls_total", "outcome_unknown", "write"): TURNS / 2,
        ("unknown_outcomes_total",): TURNS / 2,
        ("tool_calls_total", "denied", "write"): TURNS / 2,
        ("tool_calls_total", "rejected", "(unknown)"): TURNS,
        ("tool_duration_seconds_count", "write"): TURNS / 2,
        ("approval_wait_seconds_count", "approved"): TURNS / 2,
        ("approval_wait_seconds_count", "denied"): TURNS / 2,
        ("queue_depth",): 0,
    }

    def counted():
        found = scrape(api)
        return {key: found.get(key) for key in expected}

    eventually(lambda: counted()["turns_finished_total", "", "completed"] == TURNS)
    # Either worker may answer a scrape.
    for _ in range(8):
        assert counted() == pytest.approx(expected)
    text = api.get("/metrics").text
    lint = subprocess.run([require_program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert lint.returncode == 0 and "made_up" not in text, lint.stderr

    gate = threading.Event()
    script = provider.script(Reply("Two words.", gate=gate))
    turn = api.start(script.ask)
    eventually(lambda: script.requests)
    service.kill()
    gate.set()
    service.start().api.wait_for(turn["id"], "completed")
    eventually(lambda: counted()["turns_finished_total", "", "completed"] == 1)
    assert scrape(api)["takeovers_total",] >= 1 and counted()["turns_started_total",] == 0


def test_queue_depth_is_what_no_worker_has_taken(launch):
    api = launch(flags=["--role", "api"]).api
    for _ in range(3):
        api.start("Anyone?")
    found = scrape(api)
    assert (found["queue_depth",], found["turns_started_total",], found["database_up",]) == (3, 3, 1)
