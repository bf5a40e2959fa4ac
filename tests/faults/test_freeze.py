"""SIGSTOP: a worker that looks dead, and comes back."""

from tests.faults.scenes import BRISK, assert_serves_a_turn, hold_call, hold_stream, only_attempt
from tests.support.waiting import eventually


def test_a_worker_that_wakes_adds_its_late_result_and_nothing_else(launch, provider, target):
    frozen = launch(worker=BRISK)
    write, read = (hold_call(frozen.api, provider, target, tool) for tool in ("write", "read"))
    proposed = target.probe()
    stream = hold_stream(frozen.api, provider, proposed.call("read"))
    frozen.freeze()
    read.probe.release()
    stream.gate.set()
    heir = launch(frozen.database, worker=BRISK)
    turns = [heir.api.wait_for(held.turn_id, "completed") for held in (write, read, stream)]

    def record():
        conversations = [heir.api.fetch(f"/v1/conversations/{turn['conversation_id']}") for turn in turns]
        return conversations, [heir.api.events(turn["id"]) for turn in turns]

    before = record()
    write.probe.release()
    frozen.thaw()

    assert write.probe.body in eventually(lambda: only_attempt(heir.api, write.turn_id)["late_result"])
    assert_serves_a_turn(frozen.api, frozen.api, provider, target)
    # It exits only when it has nothing left to do.
    assert frozen.stop() == 0
    assert record() == before
    assert heir.api.statuses(write.turn_id) == ["outcome_unknown"]
    assert (write.probe.count, proposed.count, len(write.script.requests)) == (1, 1, 2)
