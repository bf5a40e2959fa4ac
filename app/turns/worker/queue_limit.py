"""Holds the queue to `limits.max_queued_turns` without counting it for every new turn."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.domain.errors import Overloaded
from app.store import turns
from app.store.database import Database

_RECOUNT_SECONDS = 1


class QueueLimit:
    def __init__(self, database: Database, limit: int) -> None:
        self._database = database
        self._limit = limit
        self._begun = 0
        self._ended = 0
        # The last count, less the starts that had ended before it. Any other start may be missing from it.
        self._offset = 0
        self._counted_at = -float(_RECOUNT_SECONDS)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Around the commit of a new turn. Counts once a second, and whenever the tally says that the queue is full."""
        if self._offset + self._begun >= self._limit or time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._counted_at, ended = time.monotonic(), self._ended
            self._offset = await turns.count_queued(self._database) - ended
        if self._offset + self._begun >= self._limit:
            raise Overloaded(f"The queue has reached limits.max_queued_turns ({self._limit})")
        self._begun += 1
        try:
            yield
        finally:
            self._ended += 1
