"""Lets callers share a statement: what is asked while one is under way goes into the next.

A statement takes a few rounds of the event loop, so on a busy loop a statement for each turn would soon fill the pool.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from app.store.faults import DatabaseUnavailable, StatementTooSlow

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 250
_MOST_SIZE = 4_000_000


class Batcher(Generic[Item, Result]):
    """Runs one group of items at a time. `run` gives a result for each item, in their order.

    Items with the same `key` never share a group, and a group is full once its items' `size` adds up to 4 MB.
    """

    def __init__(
        self,
        run: Callable[[Sequence[Item]], Awaitable[Sequence[Result]]],
        key: Callable[[Item], Hashable] = lambda _: object(),
        size: Callable[[Item], int] = lambda _: 0,
        *,
        only_reads: bool = False,
    ) -> None:
        self._only_reads = only_reads
        self._run, self._key, self._size = run, key, size
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Result:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await result

    async def _drain(self) -> None:
        while self._waiting:
            await self._settle(self._next_group())

    def _next_group(self) -> list[tuple[Item, asyncio.Future[Result]]]:
        group: dict[Hashable, tuple[Item, asyncio.Future[Result]]] = {}
        rivals = []
        size = 0
        while self._waiting and len(group) < _MOST_ITEMS and size < _MOST_SIZE:
            item, _ = entry = self._waiting.popleft()
            if group.setdefault(self._key(item), entry) is entry:
                size += self._size(item)
            else:
                rivals.append(entry)
        self._waiting.extendleft(reversed(rivals))
        return list(group.values())

    async def _settle(self, group: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._run([item for item, _ in group])
        except Exception as error:
            if isinstance(error, DatabaseUnavailable) and not isinstance(error, StatementTooSlow):
                # Those who came meanwhile would only wait out the same outage in turn.
                self._fail([*group, *self._waiting], error)
                self._waiting.clear()
            elif len(group) == 1 or (isinstance(error, StatementTooSlow) and not self._only_reads):
                # A write that ran out of time may have taken effect, which only its own caller can find out.
                self._fail(group, error)
            else:
                # One turn's bad row must not fail the others.
                for entry in group:
                    await self._settle([entry])
        else:
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)

    def _fail(self, group: Iterable[tuple[Item, asyncio.Future[Result]]], error: Exception) -> None:
        for _, future in group:
            if not future.done():
                future.set_exception(error)
