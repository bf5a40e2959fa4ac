import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.proxies import pgbouncer
from tests.faults.scenes import (
    STEADY,
    assert_kept,
    assert_serves_a_turn,
    hold_call,
    hold_stream,
    outlast_takeover,
    wait_until_back,
)
from tests.support.postgres import TcpPostgres, sql


@pytest.fixture(scope="module")
def cluster():
    with TcpPostgres() as postgres:
        yield postgres


@pytest.fixture
def bouncer(cluster):
    with pgbouncer(cluster) as running:
        yield running


@pytest.mark.parametrize("listens", [False, True], ids=["polling", "direct LISTEN"])
def test_replicas_migrate_and_serve_in_transaction_mode(launch, cluster, bouncer, provider, target, listens):
    direct = cluster.new_database()
    env = {"INQUEST_DATABASE_LISTEN_URL": direct if listens else None}
    started = [launch(bouncer.url(direct), env=env, flags=["--role", role], wait=False) for role in ("api", "all")]
    one, two = (service.wait_until_ready().api for service in started)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda pair: assert_serves_a_turn(*pair, provider, target), [(one, two), (two, one)] * 8))

    held = hold_stream(one, provider)
    assert one.post(f"/v1/turns/{held.turn_id}/cancel").json()["status"] == "cancelled"
    two.events(held.turn_id).last("turn_cancelled")
    assert len(one.fetch("/v1/conversations")["items"]) == 17
    # A listener runs nothing else but an empty SELECT, to keep its connection open.
    listeners = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
    assert bool(sql(direct, listeners)) == listens
    assert not any('"exception":' in service.log for service in started)


def test_a_database_that_stalls_without_an_error_costs_no_write(launch, cluster, bouncer, provider, target):
    busy = launch(bouncer.url(cluster.new_database()), worker=STEADY)
    write = hold_call(busy.api, provider, target, "write")
    idle = launch(busy.database, worker=STEADY)

    with bouncer.stalled():
        # Held back, so that the idle replica's statements get through first and find every heartbeat old.
        busy.freeze()
        outlast_takeover(STEADY)
    wait_until_back(idle)
    time.sleep(0.5)
    busy.thaw()

    assert_kept(idle.api, write)
