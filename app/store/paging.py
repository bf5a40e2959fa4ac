"""Keyset paging, so that a late page costs what the first does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Select, Table

from app.store.database import Database


@dataclass(frozen=True)
class Scope:
    """Whose rows a query may see."""

    tenant: str
    requested_by: str | None = None

    def on(self, table: Table) -> ColumnElement[bool]:
        within = table.c.tenant == self.tenant
        return within if self.requested_by is None else within & (table.c.requested_by == self.requested_by)

    def covers(self, tenant: str, requested_by: str) -> bool:
        return tenant == self.tenant and self.requested_by in (None, requested_by)


@dataclass(frozen=True)
class Window:
    limit: int = 100
    cursor: int | None = None
    descending: bool = False


async def page(
    database: Database, query: Select[*tuple[Any, ...]], table: Table, window: Window
) -> tuple[Sequence[RowMapping], int | None]:
    """The rows, and the cursor of the next page if there is one. The query must select the table's `seq`."""
    seq = table.c.seq
    if window.cursor is not None:
        query = query.where(seq < window.cursor if window.descending else seq > window.cursor)
    rows = await database.run(query.order_by(seq.desc() if window.descending else seq).limit(window.limit + 1))
    return rows[: window.limit], rows[window.limit - 1]["seq"] if len(rows) > window.limit else None
