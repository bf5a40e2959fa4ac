"""Imports a module that is slow to load when it is first needed, and off the event loop."""

import asyncio
from importlib import import_module
from types import ModuleType

# Not `sys.modules`, which also holds a module that another thread is still running.
_loaded: dict[str, ModuleType] = {}


async def load_module(name: str) -> ModuleType:
    if name not in _loaded:
        _loaded[name] = await asyncio.to_thread(import_module, name)
    return _loaded[name]
