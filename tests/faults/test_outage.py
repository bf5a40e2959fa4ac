"""Postgres goes away, and comes back."""

import time

from tests.faults.scenes import (
    ANSWER,
    STEADY,
    assert_kept,
    assert_serves_a_turn,
    hold_call,
    hold_stream,
    outlast_takeover,
    wait_until_back,
)
from tests.support.api import Events


def test_an_outage_longer_than_the_takeover_time_loses_nothing(launch, tcp_postgres, provider, target):
    busy = launch(tcp_postgres.new_database(), worker=STEADY)
    in_hand, slow = (hold_call(busy.api, provider, target, "write") for _ in range(2))
    next_read, waiting = target.probe(), target.probe()
    stream = hold_stream(busy.api, provider, next_read.call("read"))
    pause = busy.api.pause(provider.script(waiting.call("write"), ANSWER).ask)
    idle = launch(busy.database, worker=STEADY)

    with idle.api.live("GET", f"/v1/turns/{stream.turn_id}/events") as followed:
        seen = Events([next(followed), next(followed)])
        tcp_postgres.crash()
        in_hand.probe.release()
        stream.gate.set()
        refused = [
            busy.api.get("/readyz"),
            busy.api.post("/v1/turns", json={"ask": "Anyone there?"}),
            busy.api.get(f"/v1/turns/{slow.turn_id}"),
            busy.api.get("/v1/approvals"),
            busy.api.post(f"/v1/turns/{slow.turn_id}/cancel"),
            idle.api.post_decision(pause),
        ]
        assert [(r.status_code, int(r.headers["Retry-After"]) > 0) for r in refused] == [(503, True)] * len(refused)
        assert busy.api.get("/healthz").status_code == 200
        outlast_takeover(STEADY)
        assert (next_read.count, waiting.count) == (0, 0)
        # The idle replica gets back first, and finds every heartbeat old.
        busy.freeze()
        tcp_postgres.start()
        wait_until_back(idle)
        time.sleep(0.5)
        busy.thaw()
        seen += followed

    assert seen.last("ai_answer_end")["analysis"] == ANSWER
    assert seen == idle.api.events(stream.turn_id)
    assert next_read.count == 1
    assert_kept(idle.api, in_hand)
    outlast_takeover(STEADY)
    assert_kept(idle.api, slow)
    idle.api.decide(pause).last("ai_answer_end")
    assert waiting.count == 1
    assert_serves_a_turn(busy.api, idle.api, provider, target)


def test_a_replica_that_is_told_to_stop_during_an_outage_still_commits_its_result(
    launch, tcp_postgres, provider, target
):
    service = launch(tcp_postgres.new_database(), worker=STEADY)
    write = hold_call(service.api, provider, target, "write")

    tcp_postgres.stop()
    write.probe.release()
    service.process.terminate()
    time.sleep(1)
    tcp_postgres.start()

    assert service.process.wait(60) == 0
    assert_kept(service.start().api, write)
