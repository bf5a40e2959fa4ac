"""The statement that truly reverses another. Only an index has one, as it holds no data of its own."""

from app.toolsets.builtin.postgres.server import Connection
from app.toolsets.builtin.postgres.writes.change import Change
from app.toolsets.builtin.postgres.writes.survey import Survey

# No row for an index that is more than its CREATE INDEX says, or that DROP INDEX would refuse.
_PLAIN_INDEX = """
SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid
WHERE indexrelid = $1 AND indisvalid AND NOT indisclustered AND NOT indisreplident
  AND relkind = 'i' AND NOT relispartition AND reltablespace = 0 AND obj_description(indexrelid, 'pg_class') IS NULL
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
  AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indexrelid AND attstattarget >= 0)
"""


async def inverse_sql(connection: Connection, change: Change, survey: Survey) -> str | None:
    if change.new_index:
        # A partitioned index cannot be dropped concurrently.
        return f"DROP INDEX {'' if survey.found[0].kind == 'p' else 'CONCURRENTLY '}{survey.created}"
    if change.drops and len(survey.found) == 1:
        definition: str | None = await connection.fetchval(_PLAIN_INDEX, survey.found[0].oid)
        return definition and definition.replace(" INDEX ", " INDEX CONCURRENTLY ", 1)
    return None
