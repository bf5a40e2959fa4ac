"""Artifacts, their chunks, and the links that give them to conversations.

Each statement stands alone, so nothing is held between two chunks. An artifact is seen through its links, or as an
upload that has none yet. Any other is invisible, and is deleted once its `expires_at` has passed.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, delete, exists, func, select, true, update
from sqlalchemy.dialects.postgresql import insert

from app.domain.callers import Scope
from app.domain.files import StoredArtifact
from app.store.database import Database
from app.store.paging import within
from app.store.tables import artifact_chunks as chunks
from app.store.tables import artifact_links as links
from app.store.tables import artifacts

_TIME_TO_WRITE = timedelta(hours=1)
# What a row takes beside its content, so that empty files count too.
_ROW_BYTES = 1_000
# Each may have hundreds of chunks.
_BATCH = 10

# Part of a turn's commit. The lock keeps the sweep away, and one that it has just deleted is passed over, since a
# broken foreign key would fail the commit.
LINK_ARTIFACTS = """
    INSERT INTO artifact_links (artifact_id, conversation_id, requested_by)
    SELECT a.id, r.conversation_id, r.requested_by
    FROM json_to_recordset({rows}) AS r(artifact_id uuid, conversation_id uuid, requested_by text, turn_id uuid),
    LATERAL (SELECT id FROM artifacts WHERE id = r.artifact_id FOR KEY SHARE) a
    WHERE r.turn_id = ANY(ARRAY(SELECT id FROM won))"""
_RELEASE = """
    WITH gone AS (
        DELETE FROM artifact_links WHERE seq = ANY(ARRAY(
            SELECT seq FROM artifact_links WHERE conversation_id IS NULL LIMIT 500 FOR UPDATE SKIP LOCKED))
        RETURNING artifact_id)
    UPDATE artifacts SET is_upload = false, expires_at = now() WHERE id = ANY(ARRAY(SELECT artifact_id FROM gone))
    RETURNING 1"""
_EXPIRED = f"SELECT id FROM artifacts WHERE expires_at <= now() LIMIT {_BATCH} FOR UPDATE SKIP LOCKED"
# A second look, now that the locks keep new links out.
_DELETE_UNLINKED = """
    DELETE FROM artifacts a WHERE id = ANY($1::uuid[])
    AND NOT EXISTS (SELECT FROM artifact_links WHERE artifact_id = a.id)"""
_KEEP_LINKED = "UPDATE artifacts SET expires_at = NULL WHERE id = ANY($1::uuid[])"


class Chunk(NamedTuple):
    data: bytes
    # Its part of the redacted text, in UTF-8. None if that is `data` itself, or the file is no text.
    text: bytes | None = None
    # How many characters the text has up to this chunk's end.
    chars: int | None = None


async def begin(
    database: Database,
    artifact: StoredArtifact,
    tenant: str,
    requested_by: str,
    picture: str | None,
    whole_of: UUID | None,
) -> None:
    row = insert(artifacts).values(
        **artifact.model_dump(exclude={"has_picture"}),
        tenant=tenant,
        requested_by=requested_by,
        picture=picture,
        whole_of=whole_of,
        is_upload=False,
        created_at=func.now(),
        expires_at=func.now() + _TIME_TO_WRITE,
    )
    await database.run(row.on_conflict_do_nothing())


async def add_chunk(database: Database, artifact_id: UUID, position: int, chunk: Chunk) -> None:
    row = insert(chunks).values(artifact_id=artifact_id, position=position, **chunk._asdict())
    await database.run(row.on_conflict_do_nothing())


async def declare_uploaded(database: Database, artifact_id: UUID, seconds_to_attach: float) -> None:
    expiry = func.now() + timedelta(seconds=seconds_to_attach)
    await database.run(update(artifacts).filter_by(id=artifact_id).values(is_upload=True, expires_at=expiry))


async def discard(database: Database, artifact_id: UUID) -> None:
    """Only for one that nobody has seen."""
    await database.run(delete(artifacts).filter_by(id=artifact_id))


async def delete_unless_linked(database: Database, artifact_id: UUID) -> bool:
    async with database.transaction() as connection:
        await connection.fetch("SELECT FROM artifacts WHERE id = $1 FOR UPDATE", artifact_id)
        return bool(await connection.fetch(f"{_DELETE_UNLINKED} RETURNING 1", [artifact_id]))


async def bytes_of(database: Database, tenant: str) -> int:
    total = func.coalesce(func.sum(artifacts.c.size + _ROW_BYTES), 0).label("bytes")
    return int((await database.run(select(total).where(artifacts.c.tenant == tenant)))[0]["bytes"])


def _described() -> Select[*tuple[Any, ...]]:
    names = (name for name in StoredArtifact.model_fields if name != "has_picture")
    return select(*(artifacts.c[name] for name in names), artifacts.c.picture.is_not(None).label("has_picture"))


def _is_linked(scope: Scope, conversation: ColumnElement[bool]) -> ColumnElement[bool]:
    own = true() if scope.requested_by is None else links.c.requested_by == scope.requested_by
    return (artifacts.c.tenant == scope.tenant) & exists().where(
        links.c.artifact_id == artifacts.c.id, conversation, own
    )


async def visible(database: Database, scope: Scope, ids: Sequence[UUID]) -> dict[UUID, StoredArtifact]:
    """Those of a turn within the scope, and the scope's uploads that no turn has had."""
    unattached = artifacts.c.is_upload & ~exists().where(links.c.artifact_id == artifacts.c.id)
    may_see = _is_linked(scope, links.c.conversation_id.is_not(None)) | (unattached & within(scope, artifacts))
    rows = await database.run(_described().where(artifacts.c.id.in_(ids), may_see))
    return {row["id"]: StoredArtifact.model_validate(row) for row in rows}


async def uploader_of(database: Database, artifact_id: UUID) -> str | None:
    rows = await database.run(select(artifacts.c.requested_by).filter_by(id=artifact_id))
    return rows[0]["requested_by"] if rows else None


async def linked(database: Database, scope: Scope, conversation_id: UUID, **columns: UUID) -> StoredArtifact | None:
    of_conversation = select(links.c.artifact_id).filter_by(conversation_id=conversation_id)
    query = _described().filter_by(**columns).where(artifacts.c.id.in_(of_conversation))
    rows = await database.run(query.where(_is_linked(scope, links.c.conversation_id == conversation_id)).limit(1))
    return StoredArtifact.model_validate(rows[0]) if rows else None


async def data_at(database: Database, artifact_id: UUID, position: int) -> bytes | None:
    rows = await database.run(select(chunks.c.data).filter_by(artifact_id=artifact_id, position=position))
    return rows[0]["data"] if rows else None


async def text_after(database: Database, artifact_id: UUID, offset: int) -> tuple[str, int] | None:
    """The piece of text that holds this character, and the offset at which it ends."""
    query = select(func.coalesce(chunks.c.text, chunks.c.data).label("text"), chunks.c.chars)
    query = query.where(chunks.c.artifact_id == artifact_id, chunks.c.chars > offset)
    rows = await database.run(query.order_by(chunks.c.position).limit(1))
    return (rows[0]["text"].decode(), rows[0]["chars"]) if rows else None


async def pictures(database: Database, tenant: str, ids: Sequence[UUID], most_chars: int) -> dict[UUID, str]:
    """As many as fit, taken in the order of `ids`."""
    order = func.array_position(list(ids), artifacts.c.id)
    so_far = func.sum(func.octet_length(artifacts.c.picture)).over(order_by=order).label("so_far")
    found = select(artifacts.c.id, artifacts.c.picture, so_far).filter_by(tenant=tenant)
    sized = found.where(artifacts.c.id.in_(ids), artifacts.c.picture.is_not(None)).subquery()
    return {row["id"]: row["picture"] for row in await database.run(select(sized).where(sized.c.so_far <= most_chars))}


async def sweep(database: Database) -> None:
    """Deletes what was never finished, was never attached, or has lost its last conversation."""
    while await database.fetch(_RELEASE):
        pass
    while await _delete_expired(database):
        pass


async def _delete_expired(database: Database) -> bool:
    async with database.transaction() as connection:
        if ids := [row["id"] for row in await connection.fetch(_EXPIRED)]:
            await connection.fetch(_DELETE_UNLINKED, ids)
            await connection.fetch(_KEEP_LINKED, ids)
    return bool(ids)
