"""The steps that docs/how-to/operations.md gives for a restore."""

import subprocess

from app.store.embedded.host import bundled_installation
from tests.faults.scenes import ANSWER, BRISK, assert_serves_a_turn, hold_call
from tests.support.postgres import sql


def test_cancelling_open_turns_after_a_restore_repeats_no_write(launch, postgres, provider, target, tmp_path):
    programs, backup = bundled_installation() / "bin", tmp_path / "inquest.dump"
    service, later = launch(worker=BRISK), target.probe()
    running = hold_call(service.api, provider, target, "write")
    pause = service.api.pause(provider.script(later.call("write"), ANSWER).ask)
    subprocess.run([programs / "pg_dump", "--format=custom", "--file", backup, service.database], check=True)
    running.probe.release()
    service.api.decide(pause).last("ai_answer_end")
    service.kill()

    restored = postgres.new_database()
    subprocess.run([programs / "pg_restore", "--no-owner", "--dbname", restored, backup], check=True)
    api = launch(restored, flags=["--role", "api"], worker=BRISK).api
    # The backup knows nothing of the write that came after it.
    assert (api.statuses(pause["turn_id"]), later.count) == (["awaiting_approval"], 1)
    for (turn_id,) in sql(restored, "SELECT id FROM turns WHERE finished_at IS NULL"):
        assert api.post(f"/v1/turns/{turn_id}/cancel").json()["status"] == "cancelled"
    launch(restored, flags=["--role", "worker"], worker=BRISK)

    assert_serves_a_turn(api, api, provider, target)
    assert api.post_decision(pause).json()["code"] == "not_pending"
    assert (api.statuses(running.turn_id), running.probe.count, later.count) == (["outcome_unknown"], 1, 1)
