import pytest

from tests.faults.scenes import assert_serves_a_turn
from tests.support.postgres import TcpPostgres, sql
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def encrypted():
    with TcpPostgres(tls=True) as postgres:
        yield postgres


@pytest.fixture(scope="module")
def plain():
    with TcpPostgres() as postgres:
        yield postgres


def assert_refuses_to_start(service, cause):
    assert service.process.wait(60) != 0
    assert cause in service.log and "Traceback" not in service.log


@pytest.mark.parametrize("query", ["sslmode=require", "sslmode=verify-full&sslrootcert={certificate}"])
def test_migrations_the_pool_and_the_listener_all_use_tls(launch, encrypted, provider, target, query):
    database = encrypted.new_database()

    service = launch(f"{database}?{query.format(certificate=encrypted.certificate)}")

    # The server takes no plain connection, so whatever works is encrypted.
    assert_serves_a_turn(service.api, service.api, provider, target)
    listeners = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
    eventually(lambda: sql(database, listeners))


def test_require_never_falls_back_to_plain_text(launch, plain):
    database = plain.new_database()

    assert_refuses_to_start(launch(f"{database}?sslmode=require", wait=False), "SSL")
    assert not sql(database, "SELECT FROM pg_tables WHERE schemaname = 'public'")


def test_verify_full_refuses_a_certificate_that_nobody_vouches_for(launch, encrypted):
    url = f"{encrypted.new_database()}?sslmode=verify-full&sslrootcert=system"

    assert_refuses_to_start(launch(url, wait=False), "certificate")
