import asyncpg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config.postgres_url import read_postgres_url
from app.domain.errors import StartupError
from app.store.address import asyncpg_dsn
from tests.support.builtin import builtin


@pytest.mark.parametrize(
    ("url", "dsn"),
    [
        ("postgres://u:p%40@db:5432/x?sslmode=require\n", "postgresql://u:p%40@db:5432/x?sslmode=require"),
        ("postgresql+asyncpg://db/x?ssl=true", "postgresql://db/x?sslmode=require"),
        ("postgresql://db/x?pgbouncer=true&sslmode=verify-ca", "postgresql://db/x?sslmode=verify-ca"),
        ("postgresql://u@/x?host=/a%20b", "postgresql://u@/x?host=%2Fa%20b"),
        ("postgresql://u:p@s#[s@a:1,[::1]:2/x", "postgresql://u:p%40s%23%5Bs@a:1,[::1]:2/x?"),
        ("postgresql://db:5432/x?user=me@corp", "postgresql://db:5432/x?user=me%40corp"),
        ("postgresql://u@db:1/x?host=/run&dbname=y&user=v", "postgresql://?host=%2Frun&dbname=y&user=v&port=1"),
        ("postgresql://db/x?hostaddr=::1&requiressl=1", "postgresql:///x?sslmode=require&host=%5B%3A%3A1%5D"),
    ],
)
def test_a_providers_url_is_understood(url, dsn):
    assert read_postgres_url(url).dsn == dsn


def test_channel_binding_is_not_dropped_for_nothing():
    assert "sslmode=verify-full" in asyncpg_dsn("postgresql://db/x?sslmode=require&channel_binding=require")


@pytest.mark.parametrize("option", ["gssencmode=require", "require_auth=scram-sha-256", "requirepeer=postgres"])
def test_nor_is_a_guard_that_the_driver_lacks(option):
    with pytest.raises(ValueError, match=f"cannot honour the option {option.partition('=')[0]}"):
        read_postgres_url(f"postgresql://db/x?{option}")


async def test_libpqs_options_reach_a_real_server(postgres):
    url = postgres.new_database()
    url += "&" if "?" in url else "?"
    url += "keepalives=1&keepalives_idle=30&gssencmode=disable&connect_timeout=3&sslsni=1&load_balance_hosts=random"
    url += "&fallback_application_name=mine&target_session_attrs=read-write&options=-c%20work_mem%3D7MB"
    connection = await asyncpg.connect(asyncpg_dsn(url))
    assert await connection.fetchval("SHOW application_name") == "mine"
    await connection.close()
    async with builtin("postgres", url=url) as tools:
        assert await tools.text("query", sql="SHOW work_mem") == "work_mem\n7MB"


@pytest.mark.parametrize(
    "url", ["mysql://u:hunter2@db/x", "postgres://u:hunter2@[db/x", "postgres://u:1/hunter2@db", "postgres://u:hunter2"]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(StartupError) as refusal:
        asyncpg_dsn(url)
    assert "hunter2" not in str(refusal.value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("/?#@:[]&=%,7Z", min_size=1, max_size=8))
def test_no_piece_of_a_password_is_taken_for_anything_else(password):
    try:
        url = read_postgres_url(f"postgres://me:{password}@db:5432/shop")
    except ValueError as refusal:
        assert "percent-encode" in str(refusal)
    else:
        assert url.address == "db:5432/shop" and url.dsn.endswith("@db:5432/shop?") and url.dsn.count("@") == 1
