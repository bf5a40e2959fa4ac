"""The encrypted values that OAuth keeps for a stored toolset. Each change is a compare-and-set."""

from contextlib import suppress
from uuid import UUID

import asyncpg

from app.store.database import Database

_IS_LIVE = "(expires_at IS NULL OR expires_at > now())"
_EXPIRY = "now() + make_interval(secs => $4::int)"


async def get(database: Database, toolset_id: UUID, key: str) -> bytes | None:
    query = f"SELECT sealed FROM oauth_records WHERE toolset_id = $1 AND key = $2 AND {_IS_LIVE}"
    rows = await database.fetch(query, toolset_id, key)
    return rows[0]["sealed"] if rows else None


async def all_of(database: Database, toolset_id: UUID) -> dict[str, bytes]:
    query = f"SELECT key, sealed FROM oauth_records WHERE toolset_id = $1 AND {_IS_LIVE}"
    return {row["key"]: row["sealed"] for row in await database.fetch(query, toolset_id)}


async def add(database: Database, toolset_id: UUID, key: str, sealed: bytes, seconds: int | None) -> bool:
    """False if the key has a value. Raises LookupError if the toolset is gone."""
    await database.fetch(f"DELETE FROM oauth_records WHERE toolset_id = $1 AND NOT {_IS_LIVE}", toolset_id)
    query = f"INSERT INTO oauth_records VALUES ($1, $2, $3, {_EXPIRY}) ON CONFLICT DO NOTHING RETURNING 1"
    with suppress(asyncpg.ForeignKeyViolationError):
        return bool(await database.fetch(query, toolset_id, key, sealed, seconds))
    raise LookupError("the toolset has been deleted")


async def replace(database: Database, toolset_id: UUID, key: str, old: bytes, new: bytes, seconds: int | None) -> bool:
    query = f"""
        UPDATE oauth_records SET sealed = $3, expires_at = {_EXPIRY}
        WHERE toolset_id = $1 AND key = $2 AND sealed = $5 RETURNING 1"""
    return bool(await database.fetch(query, toolset_id, key, new, seconds, old))


async def swap(database: Database, toolset_id: UUID, key: str, old: bytes, new: bytes) -> bool:
    """As `replace`, but its expiry stays."""
    query = "UPDATE oauth_records SET sealed = $4 WHERE toolset_id = $1 AND key = $2 AND sealed = $3 RETURNING 1"
    return bool(await database.fetch(query, toolset_id, key, old, new))


async def remove(database: Database, toolset_id: UUID, key: str, old: bytes) -> bool:
    query = "DELETE FROM oauth_records WHERE toolset_id = $1 AND key = $2 AND sealed = $3 RETURNING 1"
    return bool(await database.fetch(query, toolset_id, key, old))
