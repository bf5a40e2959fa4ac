"""Keyset paging, so that a late page costs what the first does."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Select, Table, Text, func, literal, select

from app.domain.callers import Scope
from app.domain.queries import Window
from app.store.database import Database

_PAGE_BYTES = 8_000_000


def within(scope: Scope, table: Table) -> ColumnElement[bool]:
    """The condition that holds a query to the rows of a scope."""
    of_tenant = table.c.tenant == scope.tenant
    return of_tenant if scope.requested_by is None else of_tenant & (table.c.requested_by == scope.requested_by)


async def page(
    database: Database,
    query: Select[*tuple[Any, ...]],
    table: Table,
    window: Window,
    large: Sequence[ColumnElement[Any]] = (),
) -> tuple[Sequence[RowMapping], int | None]:
    """The rows, and the cursor of the next page if there is one. The query must select the table's `seq`.

    A page ends early once its `large` columns hold more than `_PAGE_BYTES`.
    """

    def in_order(seq: ColumnElement[int]) -> ColumnElement[int]:
        return seq.desc() if window.descending else seq

    if window.cursor is not None:
        query = query.where(table.c.seq < window.cursor if window.descending else table.c.seq > window.cursor)
    size = sum((func.coalesce(func.octet_length(column.cast(Text)), 0) for column in large), literal(0))
    found = query.add_columns(size.label("bytes")).order_by(in_order(table.c.seq)).limit(window.limit + 1).subquery()
    bytes_before = func.sum(found.c.bytes).over(order_by=in_order(found.c.seq)) - found.c.bytes
    summed = select(found, bytes_before.label("bytes_before"), func.count().over().label("found")).subquery()
    fitting = select(summed).where(summed.c.bytes_before < _PAGE_BYTES).order_by(in_order(summed.c.seq))
    rows = await database.run(fitting.limit(window.limit))
    return rows, rows[-1]["seq"] if rows and rows[-1]["found"] > len(rows) else None
