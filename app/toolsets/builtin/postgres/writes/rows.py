"""Counts the rows that a statement would change. The planner's estimate would move with statistics."""

import math
from dataclasses import dataclass

import asyncpg

from app.toolsets.builtin.postgres.server import Connection
from app.toolsets.builtin.postgres.writes.change import Change

# Of a table that is emptied or dropped, no more rows are read. It is the upper end of a range.
_MOST_READ = 316_227


@dataclass(frozen=True)
class Rows:
    """A count, and the tenfold range around it within which it may move."""

    count: int
    is_cut: bool = False

    @property
    def bounds(self) -> tuple[int, int]:
        """The ends lie between the powers of ten, since real counts gather at round numbers."""
        if not self.count:
            return 0, 0
        power = round(math.log10(self.count))
        return int(10 ** (power - 0.5)) + 1, int(10 ** (power + 0.5))

    @property
    def exactly(self) -> str:
        return self.roughly if self.is_cut else f"{self.count:,} row{'s' * (self.count != 1)}"

    @property
    def roughly(self) -> str:
        if self.is_cut:
            return f"over {_MOST_READ:,} rows"
        return "{:,} to {:,} rows".format(*self.bounds) if self.count else "no rows"


async def count_rows(connection: Connection, change: Change) -> Rows | None:
    """None if counting would call a volatile function or lock rows, or the role may not read them."""
    limit = "" if change.is_dml else f"LIMIT {_MOST_READ + 1}"
    total = 0
    await connection.execute("SAVEPOINT counting")
    try:
        for query in change.row_queries:
            counting = f"WITH inquest_rows AS NOT MATERIALIZED ({query} {limit}) SELECT count(*) FROM inquest_rows"
            # Postgres folds the WITH into the query unless it has effects, also by way of a view, policy or operator.
            if any("CTE inquest_rows" in line for (line,) in await connection.fetch(f"EXPLAIN {counting}")):
                return None
            total += await connection.fetchval(counting)
    except asyncpg.InsufficientPrivilegeError:
        await connection.execute("ROLLBACK TO counting")
        return None
    return Rows(total, is_cut=bool(limit) and total > _MOST_READ)
