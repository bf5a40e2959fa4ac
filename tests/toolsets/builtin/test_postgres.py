import asyncio
import csv
import io

import asyncpg
import pytest

from app.demo.loopback import free_port
from app.store.address import asyncpg_dsn
from app.tools.tool import InvalidArguments
from tests.support.builtin import builtin, example
from tests.support.postgres import sql
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def url(postgres):
    """A superuser's, so that only the toolset's own guards stand in the way."""
    url = postgres.new_database()
    sql(url, "CREATE TABLE orders AS SELECT id, 'a,b' AS note FROM generate_series(1, 300) AS id")
    sql(url, "CREATE SEQUENCE tickets")
    sql(url, "CREATE FUNCTION purge() RETURNS void AS 'DELETE FROM orders' LANGUAGE sql")
    sql(url, "CREATE FUNCTION note() RETURNS int AS 'SELECT 7' LANGUAGE sql")
    return url


@pytest.fixture
async def tools(url, monkeypatch):
    async with example("postgres", monkeypatch, SHOP_DATABASE_URL=url) as tools:
        yield tools


@pytest.fixture
async def session(url):
    connection = await asyncpg.connect(url)
    yield connection
    await connection.close()


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        (
            "select id, note, null as n from orders order by id desc limit 2;",
            'id,note,n\n300,"a,b",NULL\n299,"a,b",NULL',
        ),
        ("\ufeff-- why\r\n/* so */ WITH a AS (SELECT 1) SELECT * FROM a, a AS b; -- end", "?column?,?column?\n1,1"),
        ("(SELECT ';--a' AS t) -- end", "t\n;--a"),
        ("SELECT '1 day'::interval i, '{1}'::int[] a, '\\x00'::bytea b", "i,a,b\n1 day,{1},\\x00"),
        ("SHOW transaction_read_only", "transaction_read_only\non"),
        ("SELECT pg_relation_size('orders') > 0 AND clock_timestamp() >= now() AS ok", "ok\ntrue"),
        ("SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%nextval' || 'x%'", "count\n0"),
        ("select 'nextval(' AS t /* purge() */", "t\nnextval("),
        ("SELECT 1 WHERE false", ""),
    ],
)
async def test_queries(tools, query, shown):
    assert await tools.text("query", sql=query) == shown


async def test_explain(tools):
    assert "Seq Scan on orders" in await tools.text("query", sql="EXPLAIN ANALYZE SELECT * FROM orders")


async def test_rows_and_cells_are_bounded(tools):
    lines = (await tools.text("query", sql="SELECT generate_series(1, 1000000000)")).splitlines()
    assert lines[200] == "200" and lines[201].startswith("[Only the first 200 rows")
    assert (await tools.text("query", sql="SELECT repeat('a', 5000000) AS a")) == f"a\n{'a' * 4000}[... cut]"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "COMMIT; DELETE FROM orders",
        "COPY orders TO PROGRAM 'true'",
        "/* /* */ explain */ COPY orders TO PROGRAM 'true'",
        "-- a\rCOPY orders TO PROGRAM 'true' --\nSELECT 1",
        "DO 'BEGIN END'",
        'SELECT U&"pg\\005freload_conf"()',
        ";",
    ],
)
async def test_other_statements_are_refused_unsent(tools, query):
    with pytest.raises(InvalidArguments):
        await tools.preview("query", sql=query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SELECT 1) AS a, (SELECT 2",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT nextval('tickets')",
        "SELECT purge()",
    ],
)
async def test_a_write_in_a_querys_clothes_fails(tools, url, query):
    await tools.failure("query", sql=query)
    assert tuple(*sql(url, "SELECT count(*), to_regclass('copied') FROM orders")) == (300, None)


async def test_a_table_made_under_explain_is_not_kept(tools, url):
    await tools.call("query", sql="EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1")
    assert sql(url, "SELECT to_regclass('copied')")[0][0] is None


@pytest.mark.parametrize(
    "query",
    [
        "SELECT pg_terminate_backend({pid})",
        'SELECT pg_catalog."pg_terminate_backend" ({pid})',
        "SELECT PG_TERMINATE_BACKEND/**/({pid})",
        "SELECT ({pid}).pg_cancel_backend",
        "SELECT * FROM pg_terminate_backend({pid})",
        "EXPLAIN ANALYZE SELECT pg_terminate_backend({pid})",
        "SELECT query_to_xml('SELECT pg_termin' || 'ate_backend({pid})', true, true, '')",
        "SELECT set_config('statement_timeout', '0', true)",
        "SELECT pg_advisory_lock(1)",
        "SELECT pg_stat_reset()",
        "SELECT pg_read_file('PG_VERSION')",
    ],
)
async def test_functions_with_effects_that_read_only_allows_do_not_run(tools, session, query):
    assert "is volatile" in await tools.failure("query", sql=query.format(pid=session.get_server_pid()))
    assert await session.fetchval("SELECT 1") == 1


async def test_a_trusted_function_runs_but_still_cannot_write(url):
    async with builtin("postgres", url=url, trusted_functions=["note", "purge"]) as tools:
        assert await tools.text("query", sql="SELECT note()") == "note\n7"
        assert "read-only transaction" in await tools.failure("query", sql="SELECT purge()")


async def test_a_slow_query_is_stopped(url):
    async with builtin("postgres", url=url, statement_timeout_seconds=0.2) as tools:
        assert "statement timeout" in await tools.failure("query", sql="SELECT pg_sleep(100)")


async def test_a_cancelled_call_leaves_no_query_behind(url):
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    async with builtin("postgres", url=url, statement_timeout_seconds=200) as tools:
        call = asyncio.create_task(tools.call("query", sql="SELECT pg_sleep(200)"))
        await asyncio.to_thread(eventually, lambda: sql(url, sleeping))
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
    await asyncio.to_thread(eventually, lambda: not sql(url, sleeping))


async def test_the_views_show_who_blocks_whom(tools, url, session):
    assert (await tools.text("sizes")).splitlines()[1].startswith("orders,")
    await session.execute("BEGIN; LOCK orders")
    waiting = asyncio.create_task(asyncio.to_thread(sql, url, "SELECT count(*) FROM orders"))
    try:
        blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        await asyncio.to_thread(eventually, lambda: sql(url, blocked))
        locks, activity = await tools.text("locks"), await tools.text("activity")
    finally:
        await session.execute("ROLLBACK")
        await waiting
    assert "AccessShareLock,orders" in locks and f",{session.get_server_pid()}," in locks and "LOCK orders" in locks
    assert "idle in transaction" in activity and f"{{{session.get_server_pid()}}}" in activity


async def test_a_queue_is_one_row_behind_its_head_and_sizes_does_not_join_it(tools, url, session):
    own = await asyncpg.connect(asyncpg_dsn(url))
    waiters = [await asyncpg.connect(url) for _ in range(12)]
    await session.execute("BEGIN; LOCK orders")
    waiting = asyncio.gather(*(one.execute(f"DELETE FROM orders WHERE id = -{n}") for n, one in enumerate(waiters)))
    try:
        blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        await asyncio.to_thread(eventually, lambda: len(sql(url, blocked)) == len(waiters))
        activity, sizes = await tools.text("activity"), await tools.text("sizes")
    finally:
        await session.execute("ROLLBACK")
        await waiting
        await asyncio.gather(*(connection.close() for connection in (own, *waiters)))
    rows, pid = list(csv.DictReader(io.StringIO(activity))), str(session.get_server_pid())
    (queue,) = (row for row in rows if row["blocked_by"] == f"{{{pid}}}")
    assert (rows[0]["pid"], rows[0]["blocks"], queue["sessions"]) == (pid, "12", "12") and queue["pid"].endswith(" ...")
    assert "inquest" not in {row["application_name"] for row in rows}
    assert sizes.splitlines()[1].startswith("orders,locked; ")


async def test_the_schema(tools, url):
    sql(url, """CREATE TABLE "it's" (id int PRIMARY KEY, "Up" int NOT NULL DEFAULT 1 REFERENCES "it's")""")
    assert "orders,table,id note" in await tools.text("schema")
    described = await tools.text("schema", table='"it\'s"')
    assert "integer NOT NULL DEFAULT 1" in described and "USING btree (id); scans: 0" in described
    assert "FOREIGN KEY" in described and "does not exist" in await tools.failure("schema", table="nowhere")
    sql(url, 'DROP TABLE "it\'s"')


async def test_a_check_tries_the_write_url_and_the_roles_sight(url):
    async with builtin("postgres", url=url, write_url=url) as tools:
        assert (await tools.toolset.probe(), await tools.toolset.cautions()) == (None, [])
    async with builtin("postgres", url=url, write_url=f"postgres://me@127.0.0.1:{free_port()}/shop") as tools:
        assert "`write_url`" in await tools.toolset.probe()
    # Every cluster has this role, which can see no session.
    async with builtin("postgres", url=f"{url}&options=-c%20role%3Dpg_signal_backend") as tools:
        assert "pg_read_all_stats" in (await tools.toolset.cautions())[0]


async def test_errors_are_told_without_the_password(tools):
    assert "HINT:  Perhaps you meant" in await tools.failure("query", sql="SELECT notes FROM orders")
    assert await tools.toolset.probe() is None
    async with builtin("postgres", url=f"postgres://me:hunter2@127.0.0.1:{free_port()}/shop") as down:
        told = await down.toolset.probe()
        assert "could not be queried" in told and "hunter2" not in told + down.by_name["query"].definition
