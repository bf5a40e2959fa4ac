"""Keyset paging, so that a late page costs what the first does."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ARRAY,
    JSON,
    ColumnCollection,
    ColumnElement,
    RowMapping,
    Select,
    Table,
    Text,
    any_,
    cast,
    func,
    literal,
    select,
    true,
    tuple_,
    union_all,
)
from sqlalchemy.sql.elements import KeyedColumnElement

from app.domain.callers import Scope
from app.domain.errors import InvalidRequest
from app.domain.queries import Window
from app.store.database import Database

_PAGE_BYTES = 8_000_000
# A byte of JSON counts as so many, since the event loop pays for each of its values.
_JSON_WEIGHT = 8
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_IDS = 2**128
_SEQS = 2**63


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
    """The rows, and the cursor of the next page if there is one. The query must select the table's `seq`."""
    after = None if (cursor := _seq_cursor(window)) is None else [cursor]
    rows, has_more = await _page_by(database, query, [table.c.seq], after, window, large)
    return rows, rows[-1]["seq"] if has_more else None


def _seq_cursor(window: Window) -> int | None:
    if (window.cursor or 0) >= _SEQS:
        raise InvalidRequest("cursor: it is from a list in another order")
    return window.cursor


def first_of_each(ways: Sequence[ColumnElement[bool]], table: Table, window: Window) -> ColumnElement[bool]:
    """In a query for `page`, the condition that one of these holds. Each gets its own index, which an OR would not."""
    seq, cursor = table.c.seq, _seq_cursor(window)
    unseen = true() if cursor is None else seq < cursor if window.descending else seq > cursor
    first = select(seq).where(unseen).order_by(seq.desc() if window.descending else seq).limit(window.limit + 1)
    found = union_all(*(first.where(way) for way in ways)).subquery()
    return seq == any_(cast(select(func.array_agg(found.c.seq)).scalar_subquery(), ARRAY(seq.type)))


async def page_by_time(
    database: Database,
    query: Select[*tuple[Any, ...]],
    time: KeyedColumnElement[datetime],
    id: KeyedColumnElement[UUID],
    window: Window,
    large: Sequence[ColumnElement[Any]] = (),
    more_bytes: ColumnElement[int] | None = None,
) -> tuple[Sequence[RowMapping], int | None]:
    """The cursor packs a row's time and its id into one number, as two rows may be of the same microsecond."""
    after = None
    if window.cursor is not None:
        if window.cursor < _IDS:
            raise InvalidRequest("cursor: it is from a list in another order")
        after = _EPOCH + window.cursor // _IDS * _MICROSECOND, UUID(int=window.cursor % _IDS)
    rows, has_more = await _page_by(database, query, (time, id), after, window, large, more_bytes)
    if not has_more:
        return rows, None
    return rows, (rows[-1][time.key] - _EPOCH) // _MICROSECOND * _IDS + rows[-1][id.key].int


async def _page_by(
    database: Database,
    query: Select[*tuple[Any, ...]],
    key: Sequence[KeyedColumnElement[Any]],
    after: Sequence[object] | None,
    window: Window,
    large: Sequence[ColumnElement[Any]] = (),
    more_bytes: ColumnElement[int] | None = None,
) -> tuple[Sequence[RowMapping], bool]:
    """The rows whose unique `key` comes after the given values, and whether there are more.

    A page ends early once its `large` columns hold more than `_PAGE_BYTES`.
    """

    def in_order(columns: ColumnCollection[str, Any]) -> list[ColumnElement[Any]]:
        return [columns[part.key].desc() if window.descending else columns[part.key] for part in key]

    if after is not None:
        start = tuple_(*(literal(value, part.type) for part, value in zip(key, after, strict=True)))
        query = query.where(tuple_(*key) < start if window.descending else tuple_(*key) > start)
    size = bytes_in(large) if more_bytes is None else bytes_in(large) + more_bytes
    ordered = query.add_columns(size.label("bytes")).order_by(*in_order(query.selected_columns))
    found = ordered.limit(window.limit + 1).subquery()
    bytes_before = func.sum(found.c.bytes).over(order_by=in_order(found.c)) - found.c.bytes
    summed = select(found, bytes_before.label("bytes_before"), func.count().over().label("found")).subquery()
    fitting = select(summed).where(summed.c.bytes_before < _PAGE_BYTES).order_by(*in_order(summed.c))
    rows = await database.run(fitting.limit(window.limit))
    return rows, bool(rows) and rows[-1]["found"] > len(rows)


def bytes_in(columns: Sequence[ColumnElement[Any]]) -> ColumnElement[int]:
    return sum(map(_weighed, columns), literal(0))


def _weighed(column: ColumnElement[Any]) -> ColumnElement[int]:
    size = func.coalesce(func.octet_length(column.cast(Text)), 0)
    return size * _JSON_WEIGHT if isinstance(column.type, JSON) else size
