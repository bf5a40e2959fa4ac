"""Conversations, their messages and the approvals remembered in them."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import RowMapping, Select, delete, func, select, true

from app.domain.callers import Scope
from app.domain.files import IMAGES
from app.domain.queries import Window
from app.domain.records import RememberedApproval
from app.store.database import Database
from app.store.paging import page, within
from app.store.tables import conversations, messages, turns
from app.store.tables import remembered_approvals as remembered
from app.store.turns import hidden_messages


def _summaries(scope: Scope) -> Select[*tuple[Any, ...]]:
    """Each conversation in the scope, with the latest of its turns that is in the scope too."""
    latest = (
        select(turns.c.id, turns.c.status, func.coalesce(turns.c.finished_at, turns.c.created_at).label("at"))
        .where(turns.c.conversation_id == conversations.c.id)
        .where(true() if scope.requested_by is None else turns.c.requested_by == scope.requested_by)
        .order_by(turns.c.number.desc())
        .limit(1)
        .lateral()
    )
    labelled = latest.c.id.label("turn_id"), latest.c.status.label("turn_status"), latest.c.at.label("updated_at")
    return (
        select(conversations, *labelled)
        .select_from(conversations.join(latest, true()))
        .where(within(scope, conversations))
    )


async def summaries(database: Database, scope: Scope, window: Window) -> tuple[Sequence[RowMapping], int | None]:
    return await page(database, _summaries(scope), conversations, window)


async def summary(database: Database, scope: Scope, conversation_id: UUID) -> RowMapping | None:
    rows = await database.run(_summaries(scope).where(conversations.c.id == conversation_id))
    return rows[0] if rows else None


async def history(
    database: Database, conversation_id: UUID, scope: Scope, before: int | None = None
) -> Sequence[dict[str, Any]]:
    """The `body` and `author` of the messages of the turns in the scope, whole even after a compaction."""
    query = select(messages.c.position, messages.c.body, messages.c.author).filter_by(conversation_id=conversation_id)
    rows = await database.run(
        query.where(true() if before is None else messages.c.position < before).order_by(messages.c.position)
    )
    # Read second, so that it knows of every turn whose messages were read.
    hidden = {place for span in await hidden_messages(database, conversation_id, scope) for place in range(*span)}
    shown = [dict(row) for row in rows if row["position"] not in hidden]
    for row in shown:
        # No part of OpenAI's shape.
        row["body"].pop(IMAGES, None)
    return shown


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
    if scope.requested_by is not None:
        query = query.where(func.coalesce(remembered.c.requested_by, scope.requested_by) == scope.requested_by)
    if conversation_id:
        query = query.where(remembered.c.conversation_id == conversation_id)
    rows, cursor = await page(database, query, remembered, window, large=[remembered.c.arguments])
    return [RememberedApproval.model_validate(row) for row in rows], cursor


async def remembered_deciders(database: Database, conversation_id: UUID) -> list[tuple[str, str, bool | None]]:
    """The digest of each remembered call, who approved it, and whether with a key."""
    query = select(remembered.c.digest, remembered.c.decided_by, remembered.c.by_key)
    rows = await database.run(query.filter_by(conversation_id=conversation_id))
    return [(row["digest"], row["decided_by"], row["by_key"]) for row in rows]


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
