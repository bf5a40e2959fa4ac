"""Keyset paging, so that a late page costs what the first does."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Select, Table

from app.domain.callers import Scope
from app.domain.queries import Window
from app.store.database import Database


def within(scope: Scope, table: Table) -> ColumnElement[bool]:
    """The condition that holds a query to the rows of a scope."""
    of_tenant = table.c.tenant == scope.tenant
    return of_tenant if scope.requested_by is None else of_tenant & (table.c.requested_by == scope.requested_by)


async def page(
    database: Database, query: Select[*tuple[Any, ...]], table: Table, window: Window
) -> tuple[Sequence[RowMapping], int | None]:
    """The rows, and the cursor of the next page if there is one. The query must select the table's `seq`."""
    seq = table.c.seq
    if window.cursor is not None:
        query = query.where(seq < window.cursor if window.descending else seq > window.cursor)
    rows = await database.run(query.order_by(seq.desc() if window.descending else seq).limit(window.limit + 1))
    return rows[: window.limit], rows[window.limit - 1]["seq"] if len(rows) > window.limit else None
