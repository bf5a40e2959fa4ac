"""Runs work on outside text whose cost has no useful bound, in a process that is killed if it takes too long.

A thread would not do: it cannot be stopped, and compiled code may keep the interpreter's lock all the while.
"""

import asyncio
import signal
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from anyio import BrokenWorkerProcess, to_process

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_tenants: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class TooCostly(Exception):
    """The work used up its CPU time, or its process was killed."""


async def run_apart(
    tenant: str, cpu_seconds: float, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """A tenant has one process at a time, so that its queue holds up nobody else. All that is passed must pickle."""
    async with _tenants.setdefault(tenant, asyncio.Lock()):
        try:
            return await to_process.run_sync(_within, cpu_seconds, function, arguments, cancellable=True)
        except BrokenWorkerProcess:
            raise TooCostly(f"it takes more than {cpu_seconds:g} s of CPU time") from None


def _within(cpu_seconds: float, function: Callable[[*Arguments], Result], arguments: tuple[*Arguments]) -> Result:
    # The signal has no handler, so the kernel ends the process. CPU time, so that a busy machine refuses nothing.
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
