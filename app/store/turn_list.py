"""The paged list of turns, by the time at which they were made."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from sqlalchemy import func, select

from app.domain.callers import Scope
from app.domain.queries import TurnFilter, Window
from app.domain.records import Turn
from app.store.database import Database
from app.store.paging import bytes_in, page_by, within
from app.store.tables import attempts, turns

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_IDS = 2**128
_LARGE = [turns.c[name] for name in ("ask", "options", "metadata", "progress", "analysis", "sections", "error")]
# A paused turn is shown with the calls that wait.
_WAITING_BYTES = (
    select(func.sum(bytes_in([attempts.c[name] for name in ("arguments", "description", "plan", "rationale")])))
    .where(attempts.c.turn_id == turns.c.id, attempts.c.step == turns.c.open_step, attempts.c.finished_at.is_(None))
    .scalar_subquery()
)
# What each implies, so that the small indexes of unfinished turns serve the filter.
_IMPLIED = {"queued": turns.c.job, "running": turns.c.job, "paused": turns.c.expires_at}


async def search(database: Database, scope: Scope, wanted: TurnFilter, window: Window) -> tuple[list[Turn], int | None]:
    """The cursor packs a turn's time and its id into one number, as two turns may be of the same microsecond."""
    exact = wanted.model_dump(exclude_none=True, exclude={"since", "until"})
    query = select(turns).where(within(scope, turns), *(turns.c[name] == value for name, value in exact.items()))
    if wanted.status in _IMPLIED:
        query = query.where(_IMPLIED[wanted.status].is_not(None))
    if wanted.since:
        query = query.where(turns.c.created_at >= wanted.since)
    if wanted.until:
        query = query.where(turns.c.created_at < wanted.until)
    after = None
    if window.cursor is not None:
        after = _EPOCH + window.cursor // _IDS * _MICROSECOND, UUID(int=window.cursor % _IDS)
    key = turns.c.created_at, turns.c.id
    rows, has_more = await page_by(database, query, key, after, window, _LARGE, func.coalesce(_WAITING_BYTES, 0))
    found = [*map(Turn.model_validate, rows)]
    return found, (found[-1].created_at - _EPOCH) // _MICROSECOND * _IDS + found[-1].id.int if has_more else None
