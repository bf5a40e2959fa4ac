"""Conversations, their messages and the approvals remembered in them."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import RowMapping, delete, func, select, true

from app.domain.callers import Scope
from app.domain.json_types import Json
from app.domain.queries import Window
from app.domain.records import RememberedApproval
from app.store.database import Database
from app.store.paging import page, within
from app.store.tables import conversations, messages, turns
from app.store.tables import remembered_approvals as remembered

_latest = (
    select(turns.c.id, turns.c.status, func.coalesce(turns.c.finished_at, turns.c.created_at).label("at"))
    .where(turns.c.conversation_id == conversations.c.id)
    .order_by(turns.c.number.desc())
    .limit(1)
    .lateral()
)
_SUMMARIES = select(
    conversations,
    _latest.c.id.label("turn_id"),
    _latest.c.status.label("turn_status"),
    _latest.c.at.label("updated_at"),
).select_from(conversations.join(_latest, true()))


async def summaries(database: Database, scope: Scope, window: Window) -> tuple[Sequence[RowMapping], int | None]:
    return await page(database, _SUMMARIES.where(within(scope, conversations)), conversations, window)


async def summary(database: Database, scope: Scope, conversation_id: UUID) -> RowMapping | None:
    rows = await database.run(_SUMMARIES.where(within(scope, conversations), conversations.c.id == conversation_id))
    return rows[0] if rows else None


async def whole_history(database: Database, conversation_id: UUID) -> list[Json]:
    query = select(messages.c.body).filter_by(conversation_id=conversation_id).order_by(messages.c.position)
    return [row["body"] for row in await database.run(query)]


async def delete_unless_open(database: Database, conversation_id: UUID) -> UUID | None:
    """Deletes the conversation, unless it has an unfinished turn. Gives that turn's id if it has."""
    async with database.transaction() as connection:
        # The lock waits for a turn that is being started, so that the next statement sees it.
        await connection.fetch("SELECT FROM conversations WHERE id = $1 FOR UPDATE", conversation_id)
        query = "SELECT id FROM turns WHERE conversation_id = $1 AND finished_at IS NULL"
        if open_turns := await connection.fetch(query, conversation_id):
            return UUID(int=open_turns[0]["id"].int)
        await connection.fetch("DELETE FROM conversations WHERE id = $1", conversation_id)
        return None


async def remembered_page(
    database: Database, scope: Scope, conversation_id: UUID | None, window: Window
) -> tuple[list[RememberedApproval], int | None]:
    query = select(remembered).join(conversations).where(within(scope, conversations))
    if conversation_id:
        query = query.where(remembered.c.conversation_id == conversation_id)
    rows, cursor = await page(database, query, remembered, window)
    return [RememberedApproval.model_validate(row) for row in rows], cursor


async def remembered_deciders(database: Database, conversation_id: UUID) -> list[tuple[str, str]]:
    """The digest of each remembered call, and who approved it."""
    query = select(remembered.c.digest, remembered.c.decided_by).filter_by(conversation_id=conversation_id)
    return [(row["digest"], row["decided_by"]) for row in await database.run(query)]


async def forget(database: Database, scope: Scope, approval_id: UUID) -> bool:
    """Revokes a remembered approval, and any other of the same call, which would keep that call approved."""
    chosen = (
        select(remembered.c.conversation_id, remembered.c.digest)
        .join(conversations)
        .where(within(scope, conversations), remembered.c.id == approval_id)
        .subquery()
    )
    twins = (remembered.c.conversation_id == chosen.c.conversation_id) & (remembered.c.digest == chosen.c.digest)
    return bool(await database.run(delete(remembered).where(twins).returning(remembered.c.id)))
