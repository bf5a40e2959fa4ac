"""Wakes whoever waits on a key, in any process. It is only a hint: a waiter also looks by itself now and then."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CHANNEL = "inquest_signals"


class Watch:
    """One waiter's interest in a key. A signal that comes between two waits is not lost."""

    def __init__(self) -> None:
        self.signalled = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.signalled.wait(), seconds)
        self.signalled.clear()


class Signals:
    """This process's waiters. A statement reaches those of every process with `pg_notify` on `CHANNEL`."""

    def __init__(self) -> None:
        self._watches: dict[str, set[Watch]] = {}

    @contextmanager
    def watch(self, key: str) -> Iterator[Watch]:
        watch, watches = Watch(), self._watches.setdefault(key, set())
        watches.add(watch)
        try:
            yield watch
        finally:
            watches.remove(watch)
            if not watches:
                del self._watches[key]

    def wake(self, key: str) -> None:
        for watch in self._watches.get(key, ()):
            watch.signalled.set()
