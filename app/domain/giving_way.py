"""Lets other turns run during a long loop whose steps seldom wait for anything."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

Item = TypeVar("Item")

_SLICE_SECONDS = 0.02


async def giving_way(items: Iterable[Item]) -> AsyncIterator[Item]:
    began = time.monotonic()
    for item in items:
        if time.monotonic() - began > _SLICE_SECONDS:
            await asyncio.sleep(0)
            began = time.monotonic()
        yield item
