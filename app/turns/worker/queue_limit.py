"""Holds the queue to `limits.max_queued_turns` without counting it for every new turn."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import get_args

from app.domain.errors import Overloaded
from app.domain.fair_share import has_room
from app.domain.records import Origin
from app.store import turns
from app.store.batching import Batcher
from app.store.database import Database

_RECOUNT_SECONDS = 1


class QueueLimit:
    """Estimates the queue as the last count plus the turns that this process has started since.

    Each origin's turns are counted apart, so that a storm leaves room for questions.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._estimates: dict[Origin, Counter[str]] = {origin: Counter() for origin in get_args(Origin)}
        # The starts that a count may have missed: those whose commit was under way at any time during it.
        self._under_way: Counter[tuple[Origin, str]] = Counter()
        self._during_count: Counter[tuple[Origin, str]] = Counter()
        self._counted_at = -float(_RECOUNT_SECONDS)
        self._counts = Batcher(self._count)

    @asynccontextmanager
    async def place(self, limit: int, origin: Origin, tenant: str) -> AsyncIterator[None]:
        """Around the commit of a new turn. Counts once a second, and whenever the estimate says that it is full."""
        is_old = time.monotonic() - self._counted_at > _RECOUNT_SECONDS
        if is_old or not has_room(limit, self._estimates[origin], tenant):
            self._counted_at = time.monotonic()
            await self._counts.submit(None)
        if not has_room(limit, self._estimates[origin], tenant):
            raise Overloaded(f"The queue has reached limits.max_queued_turns ({limit})")
        self._estimates[origin][tenant] += 1
        self._under_way[origin, tenant] += 1
        self._during_count[origin, tenant] += 1
        try:
            yield
        finally:
            self._under_way[origin, tenant] -= 1

    async def _count(self, requests: Sequence[None]) -> Sequence[None]:
        self._under_way = +self._under_way
        self._during_count = self._under_way.copy()
        counts = await turns.count_queued(self._database) + self._during_count
        for origin in self._estimates:
            self._estimates[origin] = Counter({tenant: n for (kind, tenant), n in counts.items() if kind == origin})
        return requests
