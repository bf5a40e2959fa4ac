"""Fills a database with copies of rows that Inquest wrote itself, so that they are valid whatever the schema."""

from sqlalchemy import Uuid

from app.store import tables

WHOLE_CONVERSATION = (tables.conversations, tables.turns, tables.events, tables.messages, tables.attempts)
_OWNED = {
    "conversations": "id = $1",
    "events": "turn_id IN (SELECT id FROM turns WHERE conversation_id = $1)",
}


def clone(system, conversation_id, copies, of=WHOLE_CONVERSATION):
    """Copies a conversation's rows under new ids, and gives those of the conversations."""
    for table in of:
        columns = [column for column in table.columns if column.identity is None and column.computed is None]
        values = [f"md5({c.name}::text || copy)::uuid" if isinstance(c.type, Uuid) else c.name for c in columns]
        system.sql(
            f"""WITH original AS MATERIALIZED (
                    SELECT * FROM {table.name} WHERE {_OWNED.get(table.name, "conversation_id = $1")})
                INSERT INTO {table.name} ({", ".join(column.name for column in columns)})
                SELECT {", ".join(values)} FROM generate_series(1, $2) copy, original""",
            conversation_id,
            copies,
        )
    query = "SELECT md5($1::uuid::text || copy)::uuid::text FROM generate_series(1, $2) copy"
    return [row[0] for row in system.sql(query, conversation_id, copies)]


def settle(system):
    """Does now what Postgres would otherwise do in the middle of a measurement."""
    system.sql("VACUUM ANALYZE")
    system.sql("CHECKPOINT")
