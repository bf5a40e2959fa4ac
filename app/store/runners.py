"""Which runners there are, what each offers, and when it was last heard of."""

from typing import Literal
from uuid import UUID

import asyncpg

from app.store.database import Database

CONNECTED = "NOT has_left AND seen_at > now() - interval '15 s'"

# active: it gets orders. unknown: its offer is wanted. standby: a live process of that name offers something else.
Standing = Literal["active", "unknown", "standby"]


async def check_in(database: Database, tenant: str, name: str, session: UUID, digest: str) -> Standing:
    """Processes that offer the same share the work, so that a runner can be replaced with no gap."""
    query = f"""
        WITH touched AS (
            UPDATE runners SET seen_at = now(), session = $3, has_left = false
            WHERE tenant = $1 AND name = $2 AND digest = $4 RETURNING 1)
        SELECT EXISTS (SELECT FROM touched),
            EXISTS (SELECT FROM runners WHERE tenant = $1 AND name = $2 AND session <> $3 AND {CONNECTED})"""
    ((is_known, has_rival),) = await database.fetch(query, tenant, name, session, digest)
    return "active" if is_known else "standby" if has_rival else "unknown"


async def register(database: Database, tenant: str, name: str, session: UUID, digest: str, offer: str) -> None:
    query = """
        INSERT INTO runners (tenant, name, session, digest, offer, seen_at, has_left)
        VALUES ($1, $2, $3, $4, $5, now(), false)
        ON CONFLICT (tenant, name)
        DO UPDATE SET session = $3, digest = $4, offer = $5, seen_at = now(), has_left = false"""
    await database.fetch(query, tenant, name, session, digest, offer)


async def leave(database: Database, tenant: str, name: str, session: UUID) -> None:
    query = "UPDATE runners SET has_left = true WHERE tenant = $1 AND name = $2 AND session = $3"
    await database.fetch(query, tenant, name, session)


async def digests(database: Database, tenant: str, names: list[str]) -> dict[str, str]:
    query = "SELECT name, digest FROM runners WHERE tenant = $1 AND name = ANY($2) ORDER BY name"
    return {row["name"]: row["digest"] for row in await database.fetch(query, tenant, names)}


async def named(database: Database, tenant: str, names: list[str]) -> list[asyncpg.Record]:
    query = f"""
        SELECT name, digest, offer, seen_at, {CONNECTED} AS connected FROM runners
        WHERE tenant = $1 AND name = ANY($2) ORDER BY name"""
    return await database.fetch(query, tenant, names)
