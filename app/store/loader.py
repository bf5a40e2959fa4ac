"""Shared reads: the turns that are asked for while one statement is under way come in the next.

A statement takes a few rounds of the event loop, so on a busy loop one statement a turn would soon fill the pool.
"""

import asyncio
from uuid import UUID

from app.store import turns
from app.store.database import Database, DatabaseUnavailable
from app.store.turns import TurnRows

_TURNS_AT_ONCE = 200


class Loader:
    def __init__(self, database: Database, *, history: bool) -> None:
        self._database = database
        self._history = history
        self._waiting: list[tuple[UUID, asyncio.Future[str | None]]] = []
        self._task: asyncio.Task[None] | None = None

    async def load(self, turn_id: UUID) -> TurnRows | None:
        """Read after this call began, and parsed for this caller alone, who may change it."""
        found: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((turn_id, found))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return turns.parse(await found)

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_TURNS_AT_ONCE], self._waiting[_TURNS_AT_ONCE:]
            try:
                texts = await turns.read(self._database, [turn_id for turn_id, _ in group], history=self._history)
            except Exception as error:
                if isinstance(error, DatabaseUnavailable):
                    group, self._waiting = group + self._waiting, []
                for _, found in group:
                    if not found.done():
                        found.set_exception(error)
            else:
                for turn_id, found in group:
                    if not found.done():
                        found.set_result(texts.get(turn_id))
