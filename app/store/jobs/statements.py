"""The SQL that touches PgQueuer's tables. It stands apart so that a commit need not import PgQueuer."""

from app.store.database import Database

# A part of the commit statement.
INSERT_JOBS = """
    INSERT INTO pgqueuer (priority, status, entrypoint, payload, execute_after)
    SELECT priority, 'queued', kind, convert_to(payload, 'UTF8'), coalesce(not_before, now())
    FROM json_to_recordset({rows}) AS r(turn_id uuid, priority int, kind text, payload text, not_before timestamptz)
    WHERE turn_id = ANY(ARRAY(SELECT id FROM won))"""

PRUNE_LOG = """
    DELETE FROM pgqueuer_log WHERE id = ANY(ARRAY(
        SELECT id FROM pgqueuer_log WHERE created < $1 LIMIT 500 FOR UPDATE SKIP LOCKED)) RETURNING 1"""


async def lost_jobs(database: Database) -> list[str]:
    """The jobs that turns name and the queue does not have."""
    query = """
        SELECT job FROM turns WHERE job IS NOT NULL
        AND NOT EXISTS (SELECT FROM pgqueuer WHERE payload = convert_to(job, 'UTF8'))"""
    return [row["job"] for row in await database.fetch(query)]
