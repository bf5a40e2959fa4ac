"""Which turn has each alert of a group. The claims here commit together with that turn's change."""

from collections.abc import Sequence
from uuid import UUID

from app.store.alert_slots import LOCK_CLASS
from app.store.database import Database, Fetcher

_MINE = "tenant = $1 AND requested_by = $2"
# A turn that is about to start is left alone, as a change would cost its worker the claim.
_HELD = "due_at > clock_timestamp() + interval '0.5 s'"


async def held_turns(database: Database, tenant: str, requested_by: str, group: str) -> list[UUID]:
    """The group's turns that the storm cap still holds, the first to start first."""
    query = f"""
        SELECT turn_id FROM alert_slots s WHERE {_MINE} AND starts_with(episode, $3) AND {_HELD}
        AND EXISTS (SELECT FROM turns WHERE id = s.turn_id AND status = 'queued') ORDER BY due_at"""
    return [row["turn_id"] for row in await database.fetch(query, tenant, requested_by, group)]


async def claim(
    tenant: str, requested_by: str, episodes: Sequence[str], slot: str | None, transaction: Fetcher, turn_id: UUID
) -> bool:
    """Gives the turn all the episodes, or none if any is taken. Without a `slot` of its own it must be a held turn."""
    await _lock(transaction, tenant)
    taken = f"SELECT FROM alert_members WHERE {_MINE} AND episode = ANY($3) LIMIT 1"
    if await transaction.fetch(taken, tenant, requested_by, episodes):
        return False
    if slot:
        take = f"UPDATE alert_slots SET turn_id = $4 WHERE {_MINE} AND episode = $3 RETURNING 1"
        has_slot = await transaction.fetch(take, tenant, requested_by, slot, turn_id)
    else:
        held = f"SELECT FROM alert_slots WHERE {_MINE} AND turn_id = $3 AND {_HELD}"
        has_slot = await transaction.fetch(held, tenant, requested_by, turn_id)
    if not has_slot:
        return False
    insert = """
        INSERT INTO alert_members (tenant, requested_by, episode, turn_id, is_resolved)
        SELECT $1, $2, unnest($3::text[]), $4, false"""
    await transaction.fetch(insert, tenant, requested_by, episodes, turn_id)
    return True


async def release_unused(database: Database, tenant: str, requested_by: str, slot: str) -> None:
    query = f"DELETE FROM alert_slots WHERE {_MINE} AND episode = $3 AND turn_id IS NULL"
    await database.fetch(query, tenant, requested_by, slot)


async def note_states(
    database: Database, tenant: str, requested_by: str, *, firing: Sequence[str], resolved: Sequence[str]
) -> list[UUID]:
    """Records which members of held turns have resolved, and gives the turns of those."""
    held = f"turn_id IN (SELECT turn_id FROM alert_slots WHERE {_MINE} AND due_at > now())"
    if not await database.fetch(f"SELECT FROM alert_members WHERE {held} LIMIT 1", tenant, requested_by):
        return []
    query = f"""
        UPDATE alert_members SET is_resolved = episode <> ALL($3) WHERE {_MINE} AND {held}
        AND (episode = ANY($4) OR is_resolved AND episode = ANY($3)) RETURNING turn_id, is_resolved"""
    async with database.transaction() as transaction:
        await _lock(transaction, tenant)
        rows = await transaction.fetch(query, tenant, requested_by, firing, resolved)
    return [*{row["turn_id"] for row in rows if row["is_resolved"]}]


async def give_up(tenant: str, requested_by: str, transaction: Fetcher, turn_id: UUID) -> bool:
    """Frees a held turn's slot and forgets its members, unless one of them still fires."""
    await _lock(transaction, tenant)
    query = f"""
        DELETE FROM alert_slots WHERE {_MINE} AND turn_id = $3 AND due_at > clock_timestamp()
        AND NOT EXISTS (SELECT FROM alert_members WHERE turn_id = $3 AND NOT is_resolved) RETURNING 1"""
    if not await transaction.fetch(query, tenant, requested_by, turn_id):
        return False
    await transaction.fetch("DELETE FROM alert_members WHERE turn_id = $1", turn_id)
    return True


async def _lock(transaction: Fetcher, tenant: str) -> None:
    """A statement of its own, so that the next sees all that was committed while it waited."""
    await transaction.fetch(f"SELECT pg_advisory_xact_lock({LOCK_CLASS}, hashtext($1))", tenant)
