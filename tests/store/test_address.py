import pytest

from app.domain.errors import StartupError
from app.store.address import asyncpg_dsn


@pytest.mark.parametrize(
    ("url", "dsn"),
    [
        ("postgres://u:p%40@db:5432/x?sslmode=require\n", "postgresql://u:p%40@db:5432/x?sslmode=require"),
        ("postgresql+asyncpg://db/x?ssl=true", "postgresql://db/x?sslmode=require"),
        ("postgresql://db/x?pgbouncer=true&sslmode=verify-ca", "postgresql://db/x?sslmode=verify-ca"),
        ("postgresql://u@/x?host=/a%20b", "postgresql://u@/x?host=%2Fa%20b"),
    ],
)
def test_a_providers_url_is_understood(url, dsn):
    assert asyncpg_dsn(url) == dsn


def test_channel_binding_is_not_dropped_for_nothing():
    assert "sslmode=verify-full" in asyncpg_dsn("postgresql://db/x?sslmode=require&channel_binding=require")


@pytest.mark.parametrize("url", ["mysql://u:hunter2@db/x", "postgres://u:hunter2@[db/x"])
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(StartupError) as refusal:
        asyncpg_dsn(url)
    assert "hunter2" not in str(refusal.value)
