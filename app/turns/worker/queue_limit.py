"""Holds the queue to `limits.max_queued_turns` without counting it for every new turn."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.domain.errors import Overloaded
from app.store import turns
from app.store.database import Database

_RECOUNT_SECONDS = 1


class QueueLimit:
    """Estimates the queue's length as the last count plus the turns that this process has started since."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._starts_begun = 0
        self._starts_ended = 0
        # Added to `_starts_begun`, it gives the estimate. A start whose commit was under way during the count may be
        # missing from it, so only those that had ended before the count are taken as included.
        self._baseline = 0
        self._counted_at = -float(_RECOUNT_SECONDS)

    @asynccontextmanager
    async def place(self, limit: int) -> AsyncIterator[None]:
        """Around the commit of a new turn. Counts once a second, and whenever the estimate says that it is full."""
        if self._estimate >= limit or time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._counted_at, ended = time.monotonic(), self._starts_ended
            self._baseline = await turns.count_queued(self._database) - ended
        if self._estimate >= limit:
            raise Overloaded(f"The queue has reached limits.max_queued_turns ({limit})")
        self._starts_begun += 1
        try:
            yield
        finally:
            self._starts_ended += 1

    @property
    def _estimate(self) -> int:
        return self._baseline + self._starts_begun
