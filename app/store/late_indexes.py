"""Builds the indexes that a migration leaves out, because building them there would lock a large table for long."""

from sqlalchemy.schema import CreateIndex

from app.store.database import Database
from app.store.tables import LATE_INDEXES

_LOCK = 0x1A9E58
# Sent as one simple query: a prepared one would keep its snapshot, for which the build would wait for ever.
_TRY_LOCK = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT WHERE pg_try_advisory_xact_lock({_LOCK})"""
_VALID = """
    SELECT name FROM unnest($1::text[]) name
    WHERE EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid)"""


class LateIndexes:
    """A duty. Queries are right without these indexes, and only slower until they are there."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._missing = {str(index.name): index for index in LATE_INDEXES}

    async def build(self) -> None:
        if not await self._any_missing():
            return
        # Two builds on one table would deadlock. The lock is a transaction's, so that it holds behind a pooler too.
        async with self._database.own_connection() as guard:
            if await guard.execute(_TRY_LOCK) != "SELECT 1" or not await self._any_missing():
                return
            async with self._database.own_connection() as builder:
                for name, index in self._missing.items():
                    # A build that was cut short leaves an invalid index behind.
                    await builder.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
                    statement = str(CreateIndex(index).compile(dialect=self._database.dialect))
                    await builder.execute(statement.replace("CREATE INDEX", "CREATE INDEX CONCURRENTLY", 1))

    async def _any_missing(self) -> bool:
        if self._missing:
            for row in await self._database.fetch(_VALID, list(self._missing)):
                del self._missing[row["name"]]
        return bool(self._missing)
