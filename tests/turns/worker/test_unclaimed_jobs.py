from tests.support.postgres import sql


def test_a_turn_whose_workers_die_before_they_claim_it_is_counted_as_taken_over(launch, provider):
    front = launch(flags=["--role", "api"])
    turn = front.api.start(provider.script("Never asked.").ask)
    # What a worker leaves behind when it dies between picking the job and claiming the turn.
    long_ago = "now() - interval '1 minute'"
    sql(front.database, f"UPDATE pgqueuer SET status = 'picked', heartbeat = {long_ago}, execute_after = {long_ago}")
    sql(
        front.database,
        "INSERT INTO pgqueuer_log (job_id, status, priority, entrypoint) SELECT id, status, 0, '' FROM pgqueuer",
    )
    launch(front.database, flags=["--role", "worker"], worker={"max_takeovers": 0, "takeover_after_seconds": 2})
    assert "lost its worker" in front.api.wait_for(turn["id"], "failed")["error"]["message"]
