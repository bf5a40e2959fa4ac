"""The messages and clicks that have been dealt with, so that a repeat gets no second reply and no second chance."""

from app.store.commit.parts import NewJob
from app.store.database import Database
from app.store.jobs.statements import enqueue

# Slack tries a delivery for a day at most.
PRUNE = """
    DELETE FROM slack_deliveries WHERE key = ANY(ARRAY(
        SELECT key FROM slack_deliveries WHERE received_at < now() - interval '3 days'
        LIMIT 500 FOR UPDATE SKIP LOCKED))
    RETURNING 1"""


async def is_known(database: Database, key: str) -> bool:
    return bool(await database.fetch("SELECT FROM slack_deliveries WHERE key = $1", key))


async def record(database: Database, key: str, reply: NewJob | None) -> None:
    """Queues the reply only if the delivery is new."""
    query = "INSERT INTO slack_deliveries VALUES ($1, now()) ON CONFLICT DO NOTHING RETURNING 1"
    async with database.transaction() as connection:
        if await connection.fetch(query, key) and reply:
            await enqueue(connection, reply.kind, reply.payload, reply.lane)
