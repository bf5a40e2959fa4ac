"""Postgres is there, but cannot do what is asked."""

import subprocess
import threading

import pytest

from tests.faults.scenes import BRISK, NEVER, assert_kept, assert_serves_a_turn, hold_call, wait_until_back
from tests.support.cable import Cable
from tests.support.postgres import ReplicatedPostgres, sql
from tests.support.provider import Call, Reply
from tests.support.service import INQUEST, scratch_environment
from tests.support.waiting import eventually


def name_of(database):
    return sql(database, "SELECT current_database()")[0][0]


def test_a_read_only_spell_is_named_and_heals_by_itself(launch, postgres, provider, target):
    service = launch()
    name = name_of(service.database)
    sql(postgres.url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    sql(postgres.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", name)

    eventually(
        lambda: service.api.post("/v1/turns", json={"ask": "Up?"}).status_code == 503 and "read-only" in service.log
    )
    assert service.api.get("/readyz").status_code == 503

    sql(postgres.url, f"ALTER DATABASE {name} RESET default_transaction_read_only")
    wait_until_back(service)
    assert_serves_a_turn(service.api, service.api, provider, target)


def test_a_commit_that_always_times_out_fails_its_own_turn_alone(launch, postgres, provider, target):
    service = launch(worker=NEVER)
    gate = threading.Event()
    doomed = service.api.start(
        provider.script(Reply("So", [Call("write", {"key": "k", "note": "x" * 600_000})], gate=gate)).ask
    )
    body = "BEGIN RAISE EXCEPTION 'canceling statement due to statement timeout' USING ERRCODE = '57014'; END"
    sql(service.database, f"CREATE FUNCTION too_slow() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    when = "FOR EACH ROW WHEN (length(NEW.arguments::text) > 500000)"
    sql(service.database, f"CREATE TRIGGER slow BEFORE INSERT ON tool_call_attempts {when} EXECUTE FUNCTION too_slow()")
    gate.set()

    assert_serves_a_turn(service.api, service.api, provider, target)
    assert "too large" in service.api.wait_for(doomed["id"], "failed")["error"]["message"]
    assert "statement timeout" in service.log


def test_a_refused_further_connection_does_not_switch_takeover_off(launch, tcp_postgres, provider, target):
    database = tcp_postgres.new_database()
    sql(tcp_postgres.url, "CREATE ROLE limited LOGIN")
    sql(tcp_postgres.url, f"ALTER DATABASE {name_of(database)} OWNER TO limited")
    doomed = launch(database.replace("inquest@", "limited@"), worker=BRISK)
    read = hold_call(doomed.api, provider, target, "read")
    survivor = launch(doomed.database, worker=BRISK)
    sql(tcp_postgres.url, "ALTER ROLE limited CONNECTION LIMIT 0")
    doomed.kill()

    # The list needs a connection of the other pool, which is refused each time.
    eventually(lambda: survivor.api.get("/v1/approvals").status_code == 503 and read.probe.count == 2)
    read.probe.release()
    assert "too many connections" in survivor.log


@pytest.mark.parametrize(
    ("options", "setting", "cause"),
    [("ENCODING 'LATIN1' TEMPLATE template0", "off", "UTF8"), ("", "on", "read-only")],
)
def test_an_unfit_database_is_refused_at_the_start(postgres, tmp_path, options, setting, cause):
    url = postgres.new_database()
    name = name_of(url)
    sql(postgres.url, f"DROP DATABASE {name}")
    sql(postgres.url, f"CREATE DATABASE {name} {options}")
    sql(postgres.url, f"ALTER DATABASE {name} SET default_transaction_read_only = {setting}")
    env = scratch_environment(tmp_path, INQUEST_DATABASE_URL=url, OPENAI_API_KEY="unused-key")

    done = subprocess.run(
        [INQUEST, "serve", "--port", "0"], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
    )

    assert done.returncode and cause in done.stderr + done.stdout


def test_a_cut_network_and_a_failover_cost_a_running_write_nothing(launch, provider, target):
    with ReplicatedPostgres() as postgres, Cable(postgres.ports) as cable:
        service = launch(cable.carry(postgres.new_database().partition("?")[0]), worker=NEVER)
        write = hold_call(service.api, provider, target, "write")
        cable.cut()
        assert service.api.get("/readyz").status_code == 503
        write.probe.release()
        postgres.fail_over(0)
        cable.mend()

        wait_until_back(service)
        eventually(lambda: service.api.get(f"/v1/turns/{write.turn_id}").json().get("status") == "completed")
        assert_kept(service.api, write)
