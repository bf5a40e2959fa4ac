"""Keeps the hub told of other processes' commits: by LISTEN, and by a slow poll for whatever that misses."""

import asyncio
import logging
from contextlib import suppress

import asyncpg

from app.store.commit.commit_statement import CHANNEL, Notice
from app.store.database import CONNECT_SECONDS, Database
from app.store.faults import DatabaseUnavailable
from app.store.live import signals
from app.store.live.hub import Hub

log = logging.getLogger(__name__)

_SLOW_POLL_SECONDS = 1.0
_FAST_POLL_SECONDS = 0.1
_KEEPALIVE_SECONDS = 20
_RECONNECT_SECONDS = 0.25


class NoticeListener:
    """Hears of other processes' commits, and publishes them to the hub."""

    def __init__(self, database: Database, hub: Hub, listen_dsn: str | None) -> None:
        self._database = database
        self._hub = hub
        # LISTEN does not survive a pooler's transaction mode.
        self._dsn = listen_dsn or (None if database.behind_pooler else database.dsn)
        self._listening = False

    async def listen(self) -> None:
        while self._dsn:
            try:
                await self._listen_until_lost(self._dsn)
            except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
                log.debug("Cannot listen for notifications: %s", error)
            if self._listening:
                log.warning("Lost the database's notifications; polling until they are back")
                self._database.note_break()
                self._listening = False
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def poll(self) -> None:
        while True:
            await asyncio.sleep(_SLOW_POLL_SECONDS if self._listening else _FAST_POLL_SECONDS)
            if not self._listening:
                self._hub.on_job()
            if self._hub.watched:
                with suppress(DatabaseUnavailable):
                    await self._refresh()

    async def _listen_until_lost(self, dsn: str) -> None:
        connection = await asyncpg.connect(dsn, timeout=CONNECT_SECONDS, command_timeout=CONNECT_SECONDS)
        try:
            lost = asyncio.Event()
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(CHANNEL, self._heard)
            await connection.add_listener(signals.CHANNEL, lambda *heard: self._database.signals.wake(str(heard[-1])))
            self._listening = True
            while not lost.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(_KEEPALIVE_SECONDS):
                        await lost.wait()
                await connection.execute("SELECT")
        finally:
            connection.terminate()

    def _heard(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        origin, _, notice = str(payload).partition(" ")
        if origin != self._hub.origin:
            self._hub.publish(Notice.parse(notice))

    async def _refresh(self) -> None:
        unseen = dict(self._hub.watched)
        query = "SELECT id, status, epoch, last_event_id FROM turns WHERE id = ANY($1::uuid[])"
        for row in await self._database.fetch(query, list(unseen)):
            unseen.pop(row["id"]).hear(Notice(*row), ())
        for feed in unseen.values():
            feed.deleted = True
            feed.wake()
