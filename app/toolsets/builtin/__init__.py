"""Toolsets that ship with Inquest. Each is a module named like its config key, with an `open_toolset(config)`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.config.builtin import BuiltinConfig
from app.slow_imports import load_module
from app.tools.tool import Toolset


@asynccontextmanager
async def open_builtin(name: str, config: BuiltinConfig) -> AsyncIterator[Toolset]:
    # Imported on demand, so that a toolset that is off costs no start-up time or memory.
    module = await load_module(f"{__name__}.{name}")
    async with module.open_toolset(config) as toolset:
        yield toolset
