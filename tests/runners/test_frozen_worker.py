from tests.faults.scenes import BRISK, assert_kept, hold_call
from tests.support.waiting import eventually


def test_a_worker_that_wakes_leaves_its_runners_write_to_the_new_one(launch, auth, start_runner, provider, target):
    frozen = launch(auth=auth, worker=BRISK, flags=["--role", "worker"])
    front = launch(frozen.database, auth=auth, flags=["--role", "api"])
    with front.as_key("ann" * 8) as api:
        start_runner(front.url, "edge", {"toolsets": {"far": {"tools": [target.tool("far_write", "write")]}}})
        write = hold_call(api, provider, target, "far_write")
        frozen.freeze()
        heir = launch(frozen.database, auth=auth, worker=BRISK, flags=["--role", "worker"])
        eventually(lambda: "Took over" in heir.log)
        frozen.thaw()
        eventually(lambda: "changed hands" in frozen.log)

        assert_kept(api, write)
        assert api.attempts(write.turn_id)[0]["late_result"] is None
