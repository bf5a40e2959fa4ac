"""Chooses the database: the one that INQUEST_DATABASE_URL names, or else the embedded one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from app.store.address import asyncpg_dsn
from app.store.embedded.server import default_data_dir, embedded_postgres

URL_VARIABLE = "INQUEST_DATABASE_URL"


@contextmanager
def database_dsn() -> Iterator[str]:
    """The operator's database, or else the embedded one for as long as the block lasts."""
    if url := os.environ.get(URL_VARIABLE):
        yield asyncpg_dsn(url)
    else:
        with embedded_postgres(default_data_dir()) as url:
            yield asyncpg_dsn(url)
