import asyncio

from app.store.database import connect
from app.store.late_indexes import LateIndexes
from app.store.migrate import migrate
from app.store.tables import LATE_INDEXES

VALID = "SELECT indexrelid::regclass::text FROM pg_index WHERE indisvalid"
WAITING = "SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database() AND phase LIKE 'waiting%'"


async def test_a_build_blocks_no_write_and_another_replica_finishes_one_that_was_cut_short(database):
    pool = await connect(database, 4)
    await migrate(pool)
    async with pool.own_connection() as writer:
        await writer.execute("BEGIN; DELETE FROM turns")
        first = asyncio.create_task(LateIndexes(pool).build())
        while not (waiting := await pool.fetch(WAITING)):
            await asyncio.sleep(0.02)
        await pool.fetch("DELETE FROM turns")
        # It returns although the first cannot, so it has left the work to that one.
        await LateIndexes(pool).build()
        await pool.fetch("SELECT pg_cancel_backend($1)", waiting[0]["pid"])
        assert await asyncio.gather(first, return_exceptions=True) != [None]
    second = LateIndexes(pool)
    while {index.name for index in LATE_INDEXES} - {name for (name,) in await pool.fetch(VALID)}:
        await second.build()
    await pool.close()
