"""SIGTERM."""

from concurrent.futures import ThreadPoolExecutor

from tests.faults.scenes import (
    ANSWER,
    NEVER,
    STEADY,
    assert_kept,
    hold_call,
    hold_stream,
    outlast_takeover,
)
from tests.support.api import verdicts
from tests.support.levels import Level, levels_toolset
from tests.support.waiting import eventually


def test_turns_are_handed_over_without_a_takeover_and_streams_can_be_resumed(launch, provider, target):
    leaving = launch(worker=NEVER)
    write, stream = hold_call(leaving.api, provider, target, "write"), hold_stream(leaving.api, provider)
    heir = launch(leaving.database, worker=NEVER)

    with leaving.api.live("GET", f"/v1/turns/{stream.turn_id}/events") as events:
        seen = [next(events), next(events)]
        leaving.process.terminate()
        seen += events

    eventually(lambda: len(stream.script.requests) == 2)
    stream.gate.set()
    seen += heir.api.sse("GET", f"/v1/turns/{stream.turn_id}/events", headers={"Last-Event-ID": str(seen[-1].id)})
    assert seen == heir.api.events(stream.turn_id)
    assert "step_restarted" in [event.name for event in seen]
    assert seen[-1].data["analysis"] == ANSWER
    assert leaving.process.poll() is None
    assert_kept(heir.api, write)
    assert leaving.process.wait(60) == 0


def test_a_write_may_outlast_the_takeover_time_while_its_worker_drains(launch, provider, target):
    leaving = launch(worker=STEADY)
    write = hold_call(leaving.api, provider, target, "write")
    heir = launch(leaving.database, worker=STEADY)

    leaving.process.terminate()
    outlast_takeover(STEADY)

    assert_kept(heir.api, write)
    assert leaving.process.wait(60) == 0


def test_tools_that_outlast_the_grace_period_are_treated_as_after_a_crash(launch, provider, target):
    service = launch(worker={**NEVER, "shutdown_grace_seconds": 1})
    write, read = (hold_call(service.api, provider, target, tool) for tool in ("write", "read"))

    assert service.stop() == 0
    read.probe.release()
    service.start()

    for held, outcome in ((write, (1, ["outcome_unknown"])), (read, (2, ["succeeded"]))):
        service.api.wait_for(held.turn_id, "completed")
        assert (held.probe.count, service.api.statuses(held.turn_id)) == outcome


def test_a_request_that_is_cut_short_is_told_to_come_again(launch, provider, target):
    leaving = launch(toolsets={"levels": levels_toolset(target)})
    level = Level.on(target)
    pause = leaving.api.pause(provider.script(level.call()).ask)
    edit = verdicts(pause, arguments=level.arguments("warn"))
    level.state.hold = True

    with ThreadPoolExecutor(1) as thread:
        deciding = thread.submit(leaving.api.post_decision, pause, tool_decisions=edit)
        level.state.wait_until_called(2)
        assert leaving.stop() == 0
    level.state.release()

    reply = deciding.result()
    assert (reply.status_code, reply.headers.get("retry-after")) == (503, "2")
    assert reply.json()["code"] == "unavailable" and '"exception"' not in leaving.log
    leaving.start().api.decide(pause, tool_decisions=edit).last("ai_answer_end")
    assert level.written == ["warn"]
