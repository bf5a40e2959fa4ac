"""Sends a busy process's heartbeats from a thread, so that it is not taken for dead."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import asyncpg

from app.store.database import CONNECT_SECONDS
from app.store.jobs.statements import SEND_HEARTBEATS

log = logging.getLogger(__name__)

# An event loop that has not turned for this long is hung rather than busy, and its turns are better off elsewhere.
_HUNG_SECONDS = 120


class StandbyHeart:
    """Looks now and then for jobs whose heartbeat is overdue, and sends it on a connection of its own."""

    def __init__(self, dsn: str, look_seconds: float, overdue_jobs: Callable[[], Sequence[int]]) -> None:
        self._dsn = dsn
        self._look_seconds = look_seconds
        self._overdue_jobs = overdue_jobs
        self._loop_turned_at = time.monotonic()

    @contextmanager
    def beating(self) -> Iterator[None]:
        leaving = threading.Event()
        arguments = asyncio.get_running_loop(), leaving
        threading.Thread(target=self._watch, args=arguments, name="standby-heart", daemon=True).start()
        try:
            yield
        finally:
            leaving.set()

    def _watch(self, loop: asyncio.AbstractEventLoop, leaving: threading.Event) -> None:
        while not leaving.wait(self._look_seconds) and not loop.is_closed():
            loop.call_soon_threadsafe(self._note_turn)
            if time.monotonic() - self._loop_turned_at < _HUNG_SECONDS and (job_ids := self._overdue_jobs()):
                try:
                    asyncio.run(self._beat(job_ids))
                except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
                    log.debug("Cannot send overdue heartbeats: %s", error)

    def _note_turn(self) -> None:
        self._loop_turned_at = time.monotonic()

    async def _beat(self, job_ids: Sequence[int]) -> None:
        connection = await asyncpg.connect(
            self._dsn, timeout=CONNECT_SECONDS, command_timeout=CONNECT_SECONDS, statement_cache_size=0
        )
        try:
            await connection.execute(SEND_HEARTBEATS, job_ids)
        finally:
            await connection.close(timeout=1)
