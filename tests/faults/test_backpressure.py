"""More turns, streams or bytes than a replica should take."""

from contextlib import ExitStack

import pytest

from tests.faults.scenes import ANSWER, assert_serves_a_turn, hold_call, hold_stream
from tests.support.api import Events
from tests.support.postgres import sql
from tests.support.provider import Reply
from tests.support.waiting import eventually

POOL = 3


@pytest.fixture(scope="module")
def cramped(launch_for_module):
    return launch_for_module(worker={"max_running_turns": 2}, limits={"max_queued_turns": 3, "max_open_streams": 2})


@pytest.fixture(scope="module")
def small_pool(launch_for_module):
    service = launch_for_module(wait=False)
    service.kill()
    service.config["database"] = {"pool_size": POOL}
    return service.start()


def assert_overloaded(response):
    assert (response.status_code, response.json()["code"]) == (429, "overloaded")
    assert int(response.headers["Retry-After"]) > 0


def test_turns_queue_behind_a_full_worker_until_the_queue_is_full(cramped, provider, target):
    api = cramped.api
    running = [hold_call(api, provider, target, "read") for _ in range(2)]
    scripts = [provider.script(ANSWER) for _ in range(3)]
    queued = [api.start(script.ask)["id"] for script in scripts]

    assert_overloaded(api.post("/v1/turns", json={"ask": "One more", "background": True}))
    assert [api.turn(turn_id)["status"] for turn_id in queued] == ["queued"] * 3
    assert api.post(f"/v1/turns/{queued.pop()}/cancel").json()["status"] == "cancelled"
    queued.append(api.start(provider.script(ANSWER).ask)["id"])

    for held in running:
        held.probe.release()
    for turn_id in (*queued, *(held.turn_id for held in running)):
        api.wait_for(turn_id, "completed")
    assert [len(script.requests) for script in scripts] == [1, 1, 0]


def test_a_stream_past_the_limit_is_refused_before_it_changes_anything(cramped, provider, target):
    api, probe = cramped.api, target.probe()
    turn = api.wait_for(api.start(provider.script(probe.call("write"), ANSWER).ask)["id"], "paused")
    path, unasked = f"/v1/turns/{turn['id']}/events", provider.script(ANSWER)

    with api.live("GET", path, params={"follow": True}), api.live("GET", path, params={"follow": True}):
        assert_overloaded(api.get(path))
        assert_overloaded(api.post("/v1/turns", json={"ask": unasked.ask, "stream": True}))
        assert_overloaded(api.post_decision(turn, stream=True))
        assert api.turn(turn["id"]) == turn

    # Readers that hang up give their places back.
    eventually(lambda: api.post_decision(turn).status_code == 200)
    assert (probe.count, unasked.requests) == (1, [])


def test_streams_hold_no_connection_so_a_small_pool_serves_many(small_pool, provider, target):
    api = small_pool.api
    turns = [hold_stream(api, provider) for _ in range(10)]

    with ExitStack() as stack:
        readers = [stack.enter_context(api.live("GET", f"/v1/turns/{held.turn_id}/events")) for held in turns * 8]
        assert_serves_a_turn(api, api, provider, target)
        others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
        # The pool, the listener and this query.
        assert len(sql(small_pool.database, others)) <= POOL + 2
        for held in turns:
            held.gate.set()

        assert [Events(reader).text for reader in readers] == [ANSWER] * len(readers)


def test_a_reader_that_does_not_read_holds_nobody_up_and_misses_nothing(small_pool, provider):
    api = small_pool.api
    # With its copy in the last event, this is more than the sockets between the two can hold.
    pieces = [f"{number:04}" + "€" * 19_000 for number in range(100)]
    script = provider.script(Reply(deltas=[{"content": piece} for piece in pieces], seconds_per_delta=0.01))

    with api.live("POST", "/v1/turns", json={"ask": script.ask, "stream": True}) as slow:
        seen = Events([next(slow)])
        prompt = api.events(seen[0].data["turn_id"])
        prompt.last("ai_answer_end")
        seen += slow

    assert seen == prompt
    assert seen.text == "".join(pieces)
