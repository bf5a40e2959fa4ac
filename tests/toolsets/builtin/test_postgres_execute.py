import asyncio
import re

import asyncpg
import pytest

from app.tools.tool import InvalidArguments, PlanFailed
from app.toolsets.builtin.postgres.writes.locks import Lock
from app.toolsets.builtin.postgres.writes.rows import Rows
from tests.support.builtin import builtin
from tests.support.postgres import sql
from tests.support.waiting import eventually

SCHEMA = """
DROP SCHEMA public CASCADE; CREATE SCHEMA public;
CREATE TABLE customers (id int PRIMARY KEY, name text);
CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers, status text, note text);
CREATE TABLE items (id int, "order" int REFERENCES orders ON DELETE CASCADE);
CREATE TABLE spare (id int, at int);
CREATE TABLE log (id int, at int) PARTITION BY RANGE (at);
CREATE TABLE log_old PARTITION OF log FOR VALUES FROM (0) TO (10);
CREATE TABLE log_rest PARTITION OF log DEFAULT;
INSERT INTO customers VALUES (1, 'a'), (2, 'b');
INSERT INTO orders SELECT n, 1, CASE WHEN n <= 100 THEN 'stuck' ELSE 'done' END FROM generate_series(1, 1000) AS n;
INSERT INTO items VALUES (1, 1);
ALTER TABLE spare ADD CONSTRAINT unchecked FOREIGN KEY (id) REFERENCES customers NOT VALID;
CREATE INDEX by_status ON orders (status);
CREATE VIEW stuck AS SELECT * FROM orders WHERE status = 'stuck';
CREATE MATERIALIZED VIEW totals AS SELECT 1 AS id; CREATE UNIQUE INDEX ON totals (id);
CREATE SEQUENCE calls;
CREATE FUNCTION bump() RETURNS bool AS $$ SELECT pg_advisory_lock(7); SELECT nextval('calls') > 0 $$ LANGUAGE sql;
CREATE VIEW bumping AS SELECT id FROM customers WHERE bump();
CREATE FUNCTION pass() RETURNS trigger AS 'BEGIN RETURN NEW; END' LANGUAGE plpgsql;
CREATE TRIGGER watch AFTER INSERT ON spare FOR EACH ROW EXECUTE FUNCTION pass();
"""
FIX = "UPDATE orders SET status = 'new' WHERE status = 'stuck'"


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture
async def session(url):
    connection = await asyncpg.connect(url, statement_cache_size=0)
    await connection.execute(SCHEMA)
    yield connection
    await connection.close()


@pytest.fixture
async def tools(url, session):
    async with builtin("postgres", url=url, write_url=url) as tools:
        yield tools


def compared(plan):
    return plan.target, plan.detail, plan.pins


async def stuck(session):
    return await session.fetchval("SELECT count(*) FROM orders WHERE status = 'stuck'")


async def waiting_pid(url, condition):
    query = f"SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    return (await asyncio.to_thread(eventually, lambda: sql(url, query)))[0][0]


async def test_a_plan_shows_the_change_and_runs_nothing(tools, session):
    plan = await tools.plan("execute", sql=FIX)
    assert plan.target.startswith("public.orders in the database test_") and plan.inverse is None
    assert "matches 100 rows" in plan.summary and "Update on orders  (cost=" in plan.summary
    assert plan.detail.splitlines() == [
        *("--- public.orders", "+++ public.orders", "-32 to 316 rows, as they are now", f"+{FIX}"),
        *("@@ ROW EXCLUSIVE lock on public.orders @@", " column status text"),
    ]
    assert await session.fetchval("SELECT count(*) FROM orders WHERE xmax::text <> '0' AND id > 1") == 0
    assert (await tools.run_as_planned(plan, "execute", sql=FIX)).text == "UPDATE 100"
    assert await stuck(session) == 0


async def test_the_rows_that_are_counted_are_those_that_change(tools):
    for statement, count in [
        ("UPDATE orders o SET note = 'x' FROM customers c WHERE o.id <= 7 RETURNING o.id; -- twice joined", 7),
        ("WITH few AS (SELECT id FROM stuck LIMIT 5) DELETE FROM orders USING few WHERE orders.id = few.id", 5),
        ("INSERT INTO log SELECT id, id FROM orders ORDER BY id LIMIT 40", 40),
        ("MERGE INTO spare s USING customers c ON s.id = c.id WHEN NOT MATCHED THEN INSERT VALUES (c.id)", 2),
        ("DELETE FROM stuck", 95),
    ]:
        assert f"matches {count} rows" in (await tools.plan("execute", sql=statement)).summary
        assert (await tools.text("execute", sql=statement)).splitlines()[0].endswith(f" {count}")


def test_every_count_lies_in_its_range_and_the_ranges_do_not_overlap():
    for count in range(40_000):
        low, high = Rows(count).bounds
        assert low <= count <= high and Rows(low).bounds == Rows(high).bounds == (low, high)


LOCKING = [
    FIX,
    "DELETE FROM orders WHERE id = 1",
    "DELETE FROM customers WHERE id = 2",
    "UPDATE orders SET customer = 2 WHERE id = 5",
    "UPDATE orders SET note = name FROM customers WHERE customer = customers.id",
    "DELETE FROM stuck",
    "INSERT INTO orders VALUES (2000, 1)",
    "TRUNCATE items, spare",
    "CREATE INDEX ON orders (note)",
    "DROP INDEX by_status",
    "REINDEX INDEX by_status",
    "REINDEX TABLE orders",
    "DROP TABLE items",
    "DROP TABLE log_old",
    "DROP VIEW stuck",
    "CREATE TABLE notes (id int PRIMARY KEY, up int REFERENCES notes, customer int REFERENCES customers)",
    "CREATE TABLE log_new PARTITION OF log FOR VALUES FROM (10) TO (20)",
    "ANALYZE orders",
    "CREATE STATISTICS both_ ON status, note FROM orders",
    "REFRESH MATERIALIZED VIEW totals",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY totals",
    "ALTER SEQUENCE calls RESTART WITH 5",
    "ALTER TABLE log DETACH PARTITION log_old",
    "ALTER TABLE log ATTACH PARTITION spare FOR VALUES FROM (10) TO (20)",
    *(
        f"ALTER TABLE spare {action}"
        for action in [
            *("ADD x int", "ADD x int REFERENCES orders", "DROP at", "DROP id", "RENAME at TO b", "RENAME TO b"),
            *("ALTER id TYPE bigint", "ALTER at SET NOT NULL", "ALTER at SET DEFAULT 1", "ALTER at SET STATISTICS 9"),
            *("ALTER at SET (n_distinct = 1)", "SET (fillfactor = 70, autovacuum_enabled = off)", "RESET (fillfactor)"),
            *(
                "SET (user_catalog_table = on)",
                "ADD CHECK (at > 0) NOT VALID",
                "ADD FOREIGN KEY (at) REFERENCES orders",
            ),
            *("VALIDATE CONSTRAINT unchecked", "DROP CONSTRAINT unchecked", "DISABLE TRIGGER watch", "ADD UNIQUE (at)"),
            *(
                "ENABLE TRIGGER USER",
                "SET WITHOUT CLUSTER",
                "ENABLE ROW LEVEL SECURITY",
                "RESET (fillfactor), ADD x int",
            ),
        ]
    ),
]


def planned_locks(plan):
    found = re.findall(r"^@@ ([A-Z ]+) lock on public\.(\w+)", plan.detail, re.MULTILINE)
    return {name: Lock[words.replace(" ", "_")] for words, name in found}


async def test_the_locks_that_a_plan_names_are_those_that_postgres_takes(tools, session):
    names = dict(await session.fetch("SELECT oid, relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"))
    indexes = {row[0] for row in await session.fetch("SELECT relname FROM pg_class WHERE relkind = 'i'")}
    modes, wrong = {lock.in_pg_locks: lock for lock in Lock}, {}
    for statement in LOCKING:
        planned = planned_locks(await tools.plan("execute", sql=statement))
        await session.execute("BEGIN")
        await session.execute(statement)
        held = await session.fetch("SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid()")
        await session.execute("ROLLBACK")
        taken = {}
        for name, lock in ((names[oid], modes[mode]) for oid, mode in held if oid in names):
            if name in planned or (name not in indexes and lock > Lock.ACCESS_SHARE):
                taken[name] = max(lock, taken.get(name, lock))
        if planned != taken:
            wrong[statement] = planned, taken
    assert not wrong


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE INDEX CONCURRENTLY by_note ON orders (note)",
        "DROP INDEX CONCURRENTLY by_status",
        "REINDEX (CONCURRENTLY) TABLE orders",
        "VACUUM (FULL false, ANALYZE) orders",
        "VACUUM FULL orders",
    ],
)
async def test_so_are_those_of_statements_that_run_outside_a_transaction(url, session, statement):
    async with builtin("postgres", url=url, write_url=url, lock_timeout_seconds=60) as tools:
        await session.execute("BEGIN; LOCK orders IN SHARE MODE")
        plan = await tools.plan("execute", sql=statement)
        running = asyncio.create_task(tools.run_as_planned(plan, "execute", sql=statement))
        pid = await waiting_pid(url, "wait_event_type = 'Lock'")
        wanted = await session.fetchval("SELECT mode FROM pg_locks WHERE pid = $1 AND NOT granted", pid)
        await session.execute("ROLLBACK")
        assert (await running).kind == "success" and planned_locks(plan)["orders"].in_pg_locks == wanted


@pytest.mark.parametrize(
    ("statement", "meanwhile"),
    [
        (FIX, "DROP TABLE orders CASCADE; CREATE TABLE orders AS SELECT 'stuck' status FROM generate_series(1, 100)"),
        (FIX, "DROP VIEW stuck; ALTER TABLE orders ALTER status TYPE varchar(9)"),
        (FIX, "CREATE TRIGGER mail BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION pass()"),
        (FIX, "CREATE RULE also_ AS ON UPDATE TO orders DO ALSO DELETE FROM items"),
        (FIX, "UPDATE orders SET status = 'stuck'"),
        ("DELETE FROM orders", "CREATE TABLE bills (id int REFERENCES orders ON DELETE CASCADE)"),
        ("DELETE FROM orders", "CREATE TRIGGER mail AFTER DELETE ON items FOR EACH ROW EXECUTE FUNCTION pass()"),
        ("DELETE FROM log", "CREATE TRIGGER mail AFTER DELETE ON log_old FOR EACH ROW EXECUTE FUNCTION pass()"),
        ("DELETE FROM stuck", "CREATE OR REPLACE VIEW stuck AS SELECT * FROM orders WHERE id > 900"),
        (
            "INSERT INTO spare VALUES (1)",
            "CREATE OR REPLACE FUNCTION pass() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql",
        ),
        ("TRUNCATE spare", "INSERT INTO spare VALUES (1)"),
        ("DROP TABLE spare", "ALTER TABLE spare RENAME TO kept"),
        ("DROP INDEX by_status", "DROP INDEX by_status; CREATE INDEX by_status ON orders (note)"),
        ("ALTER TABLE spare DROP at", "ALTER TABLE spare RENAME at TO was; ALTER TABLE spare ADD at int"),
        ("CREATE INDEX CONCURRENTLY i ON spare (at)", "DROP TABLE spare; CREATE TABLE spare (id int, at int)"),
    ],
)
async def test_what_bears_on_a_write_makes_its_plan_stale(tools, session, statement, meanwhile):
    plan = await tools.plan("execute", sql=statement)
    await session.execute(meanwhile)
    if "RENAME TO" not in meanwhile:
        assert compared(await tools.plan("execute", sql=statement)) != compared(plan)
    before = await stuck(session)
    assert (await tools.run_as_planned(plan, "execute", sql=statement)).kind == "stale"
    assert await stuck(session) == before


async def test_what_does_not_bear_on_it_does_not(tools, session):
    joined = "UPDATE orders SET note = name FROM customers WHERE customer = customers.id AND status = 'stuck'"
    statements = [joined, "DELETE FROM log", "CREATE INDEX a ON orders (note)", "ALTER TABLE orders ADD b int"]
    plans = [await tools.plan("execute", sql=statement) for statement in statements]
    await session.execute(
        "UPDATE orders SET status = 'stuck' WHERE id < 120; ANALYZE; CREATE INDEX ON orders (customer);"
        "ALTER TABLE orders ADD other int; CREATE TABLE log_new PARTITION OF log FOR VALUES FROM (10) TO (20)"
    )
    assert (await tools.plan("execute", sql=joined)).summary != plans[0].summary
    for statement, plan in zip(statements, plans, strict=True):
        assert compared(await tools.plan("execute", sql=statement)) == compared(plan)
        assert (await tools.run_as_planned(plan, "execute", sql=statement)).kind == "success"


async def test_planning_calls_no_function_with_effects(tools, url, session):
    with pytest.raises(PlanFailed, match="bump is volatile"):
        await tools.plan("execute", sql="DELETE FROM items WHERE bump()")
    async with builtin("postgres", url=url, write_url=url, trusted_functions=["bump"]) as trusting:
        for condition in ("bump()", "id IN (TABLE bumping)", "id IN (SELECT id FROM items FOR UPDATE)"):
            # Had it been called, the read-only transaction would have failed the plan.
            plan = await trusting.plan("execute", sql=f"DELETE FROM items WHERE {condition}")
            assert "could not be counted" in plan.warnings[-1]
    assert not await session.fetchval("SELECT is_called FROM calls")


async def test_a_busy_table_is_planned_at_once_and_its_lock_is_not_waited_for_long(url, session):
    statement = "ALTER TABLE orders ADD x int"
    async with builtin("postgres", url=url, write_url=url, lock_timeout_seconds=0.2) as tools:
        await session.execute("BEGIN; UPDATE orders SET note = 'held'")
        await tools.plan("execute", sql=FIX)
        assert "blocks reads and writes of public.orders" in (await tools.plan("execute", sql=statement)).warnings[0]
        assert "lock timeout\nNothing was changed" in await tools.failure("execute", sql=statement)
        await session.execute("LOCK orders")
        with pytest.raises(PlanFailed, match="has locked a table"):
            await tools.plan("execute", sql=FIX)


async def test_other_statements_are_refused_unsent(tools):
    for statement in [
        *("", "-- nothing", "BEGIN", "COMMIT", f"{FIX}; {FIX}", f"{FIX}\0; DROP TABLE items", "DO 'BEGIN END'", "UPD"),
        *("CALL p()", "COPY orders TO PROGRAM 'true'", "SELECT 1", "SET ROLE a", "ALTER SYSTEM RESET ALL", "VACUUM"),
        *("DROP DATABASE a", "GRANT ALL ON orders TO PUBLIC", "CREATE TABLE a AS SELECT 1", "TRUNCATE orders CASCADE"),
        *(f"EXPLAIN ANALYZE {FIX}", f"WITH a AS (DELETE FROM items) {FIX}", "ALTER TABLE orders DROP id CASCADE"),
        "DELETE FROM orders WHERE id = 1" + " + 1" * 3000,
    ]:
        with pytest.raises(InvalidArguments):
            await tools.preview("execute", sql=statement)


async def test_nobody_is_asked_about_a_statement_that_cannot_work(tools):
    for statement, cause in [
        ("DELETE FROM nowhere", "no table"),
        ("UPDATE orders SET typo = 1", "does not exist"),
        ("DELETE FROM orders WHERE id = $1", "argument"),
        ("DELETE FROM pg_class", "belongs to Postgres"),
        ("CREATE INDEX i ON orders (typo)", "named typo"),
        ("CREATE INDEX IF NOT EXISTS by_status ON orders (note)", "already exists"),
        ("ALTER TABLE orders ADD note text", "already has"),
        ("TRUNCATE customers, spare", "needed by the constraint orders_customer_fkey"),
        ("DROP INDEX orders_pkey", "needed by the constraint orders_pkey"),
        ("CREATE TABLE nowhere.a ()", "does not exist"),
    ]:
        with pytest.raises(PlanFailed, match=cause):
            await tools.plan("execute", sql=statement)


async def test_only_an_index_can_be_undone(tools, session):
    indexes = "SELECT array_agg(indexdef ORDER BY indexname) FROM pg_indexes WHERE schemaname = 'public'"
    before = await session.fetchval(indexes)
    for statement in ('CREATE INDEX "By note" ON orders (note)', "CREATE INDEX i ON log (id)", "DROP INDEX by_status"):
        inverse = (await tools.plan("execute", sql=statement)).inverse
        await tools.text("execute", sql=statement)
        assert await session.fetchval(indexes) != before
        assert inverse.same_pins.items() <= (await tools.plan("execute", **inverse.arguments)).pins.items()
        await tools.text("execute", **inverse.arguments)
        assert await session.fetchval(indexes) == before
    await session.execute("CLUSTER orders USING by_status")
    for statement in ("CREATE INDEX ON orders (note)", "DROP INDEX by_status", "DROP TABLE spare"):
        assert (await tools.plan("execute", sql=statement)).inverse is None


async def test_a_concurrent_build_that_fails_says_what_it_left(tools):
    outcome = await tools.call("execute", sql="CREATE UNIQUE INDEX CONCURRENTLY one ON orders (status)")
    assert outcome.kind == "uncertain" and "invalid index, which slows writes until it is dropped: one." in outcome.text
    assert "No index was changed" in await tools.failure("execute", sql="CREATE INDEX CONCURRENTLY ON orders ((1 + a))")


@pytest.mark.parametrize(
    ("when", "ending", "kind"),
    [
        ("IMMEDIATE", "pg_terminate_backend", "failure"),
        ("DEFERRED", "pg_cancel_backend", "failure"),
        ("DEFERRED", "pg_terminate_backend", "uncertain"),
    ],
)
async def test_only_a_connection_lost_in_the_commit_is_uncertain(tools, url, session, when, ending, kind):
    await session.execute(
        "CREATE FUNCTION nap() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(200); RETURN NEW; END' LANGUAGE plpgsql;"
        f"CREATE CONSTRAINT TRIGGER nap AFTER UPDATE ON orders DEFERRABLE INITIALLY {when} FOR EACH ROW "
        "EXECUTE FUNCTION nap()"
    )
    running = asyncio.create_task(tools.call("execute", sql=FIX))
    await session.execute(f"SELECT {ending}($1)", await waiting_pid(url, "wait_event = 'PgSleep'"))
    assert (await running).kind == kind and await stuck(session) == 100


async def test_a_slow_write_is_stopped_by_postgres(url, session):
    async with builtin("postgres", url=url, write_url=url, write_timeout_seconds=1) as tools:
        assert "statement timeout" in await tools.failure("execute", sql="UPDATE orders SET note = pg_sleep(100)")
