"""Promise 2 across the wire: links are cut, and replicas and runners die."""

import asyncio
from datetime import timedelta
from uuid import uuid4

import pytest

from app.store.database import connect
from app.store.runner_orders import Orders
from tests.faults.scenes import BRISK, assert_kept, hold_call
from tests.support.cable import Cable
from tests.support.postgres import sql
from tests.support.waiting import eventually

KEEP = timedelta(minutes=1)


def far_config(target, seconds=120):
    return {"toolsets": {"far": {"tools": [target.tool("far_write", "write", timeout_seconds=seconds)]}}}


def test_a_cut_link_and_a_killed_worker_lose_nothing(launch, auth, start_runner, provider, target):
    front = launch(auth=auth, flags=["--role", "api"])
    worker = launch(front.database, auth=auth, worker=BRISK, flags=["--role", "worker"])
    with Cable([front.port]) as cable, front.as_key("ann" * 8) as api:
        start_runner(cable.any_url, "edge", far_config(target))
        write = hold_call(api, provider, target, "far_write")

        cable.cut()
        write.probe.release()
        worker.kill()
        worker.start()
        eventually(lambda: "Took over" in worker.log)
        cable.mend(reset=True)

        assert_kept(api, write)
        assert api.attempts(write.turn_id)[0]["executions"] == 1


def test_a_runner_that_goes_silent_after_the_handover_leaves_an_unknown_outcome_and_a_late_result(
    launch, auth, start_runner, provider, target
):
    service = launch(auth=auth)
    with Cable([service.port]) as cable, service.as_key("ann" * 8) as api:
        runner = start_runner(cable.any_url, "edge", far_config(target, seconds=5))
        unreached = target.probe()
        waiting = api.pause(provider.script(unreached.call("far_write")).ask)
        write = hold_call(api, provider, target, "far_write")
        cable.cut()
        write.probe.release()

        # Its last poll is still open at the service, and must not be taken for a live runner.
        api.post_decision(waiting, background=True)
        api.wait_for(write.turn_id, "completed")
        api.wait_for(waiting["turn_id"], "completed")
        assert (api.statuses(write.turn_id), api.statuses(waiting["turn_id"])) == (["outcome_unknown"], ["failed"])

        cable.mend()
        late = eventually(lambda: api.attempts(write.turn_id)[0]["late_result"])
        assert (late, write.probe.count, unreached.count) == (f"succeeded: {write.probe.body}", 1, 0)
        assert runner.stop() == 0


def test_a_runner_that_is_told_to_stop_finishes_and_delivers_through_a_proxy(
    launch, auth, start_runner, provider, target
):
    service = launch(auth=auth)
    with service.as_key("ann" * 8) as api, Cable([service.port]) as proxy:
        # A proxy gets the whole URL in its request line, which the service takes too. The name resolves nowhere.
        runner = start_runner("http://inquest.invalid", "edge", far_config(target), {"HTTP_PROXY": proxy.any_url})
        write = hold_call(api, provider, target, "far_write")
        runner.process.terminate()
        eventually(lambda: not api.fetch("/v1/runners")["items"][0]["connected"])

        assert_kept(api, write)
        assert runner.process.wait(60) == 0


@pytest.fixture
async def orders(service):
    database = await connect(service.database, 3)
    yield Orders(database, "default", f"runner-{uuid4()}")
    await database.close()


async def test_an_order_goes_to_one_process_only_and_again_only_if_that_never_got_it(orders):
    order, first, second = uuid4(), uuid4(), uuid4()
    await orders.place(order, None, "the body", KEEP)
    assert await orders.hand_over(first, [], 9, takes_new=True) == ["the body"]

    assert await orders.hand_over(second, [], 9, takes_new=True) == []
    assert await orders.hand_over(first, [order], 9, takes_new=True) == []
    assert await orders.hand_over(first, [], 9, takes_new=False) == ["the body"]
    await orders.answer(order, second, "not its own", None)
    await orders.answer(order, first, "the reply", None)
    await orders.answer(order, first, "another", None)
    assert await orders.progress(order) == ("answered", "the reply")


async def test_a_silent_process_loses_a_preview_but_never_a_call(service, orders):
    preview, call = uuid4(), uuid4()
    for order in (preview, call):
        await orders.place(order, None, "", KEEP)
    await orders.hand_over(uuid4(), [], 9, takes_new=True)
    sql(service.database, "UPDATE runner_orders SET attempt_id = id WHERE id = $1", call)
    sql(service.database, "UPDATE runner_orders SET start_by = now() WHERE runner = $1", orders.runner)
    while (await orders.progress(preview)).status != "withdrawn":
        await asyncio.sleep(0.1)
    assert (await orders.progress(call)).status == "handed"


async def test_a_barred_write_is_never_placed_and_a_call_that_is_not_running_is_never_handed_over(orders):
    barred, unknown = uuid4(), uuid4()
    await orders.bar(barred, KEEP)
    await orders.place(barred, None, "from a frozen worker", KEEP)
    await orders.place(unknown, unknown, "not in the journal", KEEP)
    assert await orders.hand_over(uuid4(), [], 9, takes_new=True) == []
    assert (await orders.progress(barred)).status == "withdrawn"
