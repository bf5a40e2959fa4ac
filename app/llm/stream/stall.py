"""Ends a call to a provider that has stopped sending."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from app.llm.faults import Fault

_LOOKS = 4


@asynccontextmanager
async def stall_guard(seconds: float, progress: Callable[[], int]) -> AsyncIterator[None]:
    """Ends the block once `progress` has stood still for `seconds`. It is polled, so a chunk costs no timer."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def look(seen: int, idle_looks: int) -> None:
        nonlocal timer
        idle_looks = idle_looks + 1 if progress() == seen else 0
        if idle_looks == _LOOKS:
            deadline.reschedule(loop.time())
        else:
            timer = loop.call_later(seconds / _LOOKS, look, progress(), idle_looks)

    timer = loop.call_later(seconds / _LOOKS, look, progress(), 0)
    try:
        async with asyncio.timeout(None) as deadline:
            yield
    except TimeoutError:
        raise Fault(f"the provider sent nothing for {seconds:g} s", transient=True) from None
    finally:
        timer.cancel()
