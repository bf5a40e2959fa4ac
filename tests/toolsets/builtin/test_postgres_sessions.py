import asyncio
from contextlib import suppress
from dataclasses import replace

import asyncpg
import pytest

from app.tools.tool import PlanFailed
from tests.support.builtin import builtin, example
from tests.support.postgres import TcpPostgres, sql
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def tools(url, monkeypatch):
    async with example("postgres-writes", monkeypatch, SHOP_DATABASE_URL=url, SHOP_DATABASE_WRITE_URL=url) as tools:
        yield tools


@pytest.fixture
async def session(url):
    connection = await asyncpg.connect(url)
    yield connection
    await connection.close()


async def sleeping(url, session):
    task = asyncio.create_task(session.execute("SELECT pg_sleep(200)"))
    asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND pid = $1"
    await asyncio.to_thread(eventually, lambda: sql(url, asleep, session.get_server_pid()))
    return task


async def test_writes_are_off_until_they_have_a_url(url):
    async def writes(**keys):
        async with builtin("postgres", url=url, **keys) as tools:
            return [name for name, tool in tools.by_name.items() if tool.effect == "write"]

    assert await writes() == []
    assert await writes(write_url=url) == ["cancel", "terminate", "execute"]
    assert await writes(write_url=url, writes=["cancel"]) == ["cancel"]


async def test_a_cancel_reaches_only_the_query_that_was_shown(tools, url, session):
    pid, first = session.get_server_pid(), await sleeping(url, session)
    plan = await tools.plan("cancel", pid=pid)
    assert f"session {pid} in the database test_" in plan.target and "pg_sleep(200)" in plan.summary
    assert plan.detail.endswith("\n-SELECT pg_sleep(200)") and plan.inverse is None
    assert (await tools.run_as_planned(plan, "cancel", pid=pid)).kind == "success"
    with pytest.raises(asyncpg.QueryCanceledError):
        await first

    second = await sleeping(url, session)
    assert (await tools.plan("cancel", pid=pid)).pins != plan.pins
    assert (await tools.run_as_planned(plan, "cancel", pid=pid)).kind == "stale"
    assert not second.done()
    second.cancel()
    with suppress(asyncio.CancelledError):
        await second


async def test_a_terminate_reaches_only_the_session_and_transaction_that_were_shown(tools, session):
    pid = session.get_server_pid()
    await session.execute("BEGIN")
    earlier = await tools.plan("terminate", pid=pid)
    await session.execute("COMMIT")
    await session.execute("BEGIN; CREATE TABLE unsaved ()")
    plan = await tools.plan("terminate", pid=pid)
    reused_pid = replace(plan, pins=plan.pins | {"session": "2020-01-01T00:00:00+00:00"})
    for stale in (earlier, reused_pid):
        assert (await tools.run_as_planned(stale, "terminate", pid=pid)).kind == "stale"

    await session.execute("SELECT 1")
    again = await tools.plan("terminate", pid=pid)
    assert (again.detail, again.pins) == (plan.detail, plan.pins) and "rolled back" in plan.warnings[0]
    assert (await tools.run_as_planned(plan, "terminate", pid=pid)).kind == "success"
    await asyncio.to_thread(eventually, session.is_closed)


async def test_nobody_is_asked_about_a_signal_that_cannot_work(tools, url, session):
    ((checkpointer,),) = sql(url, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
    for verb, pid, cause in [
        ("terminate", 2**31 - 1, "no session"),
        ("terminate", checkpointer, "own checkpointer"),
        ("cancel", session.get_server_pid(), "no query to cancel"),
    ]:
        with pytest.raises(PlanFailed, match=cause):
            await tools.plan(verb, pid=pid)


async def test_a_role_of_few_rights_and_another_server(tools, url, session):
    with TcpPostgres() as other:
        for statement in ("CREATE ROLE fixer LOGIN", "CREATE ROLE shop LOGIN", "CREATE TABLE orders (id int)"):
            sql(other.url, statement)
        server = other.url.partition("@")[2]
        shop = await asyncpg.connect(f"postgresql://shop@{server}")
        async with builtin("postgres", url=url, write_url=f"postgresql://fixer@{server}") as fixer:
            for role in ("pg_read_all_stats", "pg_signal_backend"):
                with pytest.raises(PlanFailed, match=role):
                    await fixer.plan("terminate", pid=shop.get_server_pid())
                sql(other.url, f"GRANT {role} TO fixer")
            await fixer.text("terminate", pid=shop.get_server_pid())

            for statement, cause in [("DELETE FROM orders", "permission denied"), ("VACUUM orders", "does not own")]:
                with pytest.raises(PlanFailed, match=cause):
                    await fixer.plan("execute", sql=statement)
            sql(other.url, "GRANT DELETE ON orders TO fixer")
            assert "could not be counted" in (await fixer.plan("execute", sql="DELETE FROM orders")).warnings[-1]
            assert await fixer.text("execute", sql="DELETE FROM orders") == "DELETE 0"

            elsewhere = await tools.plan("terminate", pid=session.get_server_pid())
            outcome = await fixer.run_as_planned(elsewhere, "terminate", pid=session.get_server_pid())
            assert outcome.kind == "stale" and "server" in outcome.text
        await shop.close()
