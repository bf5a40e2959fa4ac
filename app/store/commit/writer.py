"""Group commit: the changes that arrive while one commit is under way share the next."""

import asyncio
from collections import deque
from uuid import UUID

from app.store.commit import commit_statement
from app.store.commit.commit_statement import Change
from app.store.database import Database, DatabaseUnavailable
from app.store.live.hub import Hub

_GROUP_CHANGES = 250
_GROUP_CHARS = 4_000_000

_Waiting = tuple[Change, asyncio.Future[bool]]


class Writer:
    def __init__(self, database: Database, hub: Hub) -> None:
        self._database = database
        self._hub = hub
        self._waiting: deque[_Waiting] = deque()
        self._task: asyncio.Task[None] | None = None

    async def write(self, change: Change) -> bool:
        """False if the turn had changed meanwhile, and nothing was written."""
        applied: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((change, applied))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await applied

    async def _drain(self) -> None:
        while self._waiting:
            await self._commit(self._next_group())

    def _next_group(self) -> list[_Waiting]:
        group: dict[UUID, _Waiting] = {}
        rivals: list[_Waiting] = []
        size = 0
        while self._waiting and len(group) < _GROUP_CHANGES and size < _GROUP_CHARS:
            change, _ = entry = self._waiting.popleft()
            if group.setdefault(change.notice.turn_id, entry) is entry:
                size += change.size
            else:
                rivals.append(entry)
        self._waiting.extendleft(reversed(rivals))
        return list(group.values())

    async def _commit(self, group: list[_Waiting]) -> None:
        try:
            won = await commit_statement.apply(self._database, [change for change, _ in group], self._hub.origin)
        except DatabaseUnavailable as error:
            # Those who came meanwhile would only wait out the same outage in turn.
            _fail([*group, *self._waiting], error)
            self._waiting.clear()
        except Exception as error:
            if len(group) == 1:
                _fail(group, error)
                return
            # One turn's bad row must not fail the others.
            for entry in group:
                await self._commit([entry])
        else:
            for change, applied in group:
                if change.notice.turn_id in won:
                    self._hub.publish(change.notice, change.events)
                if not applied.done():
                    applied.set_result(change.notice.turn_id in won)


def _fail(group: list[_Waiting], error: Exception) -> None:
    for _, applied in group:
        if not applied.done():
            applied.set_exception(error)
