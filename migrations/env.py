import asyncio
from contextlib import nullcontext

from alembic import context

from app.store.location import database_dsn
from app.store.migrate import run_alembic

given = context.config.attributes.get("dsn")
with nullcontext(given) if given else database_dsn() as dsn:
    asyncio.run(run_alembic(dsn))
