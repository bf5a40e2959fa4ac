"""Opens a runner's config, and opens it again when it changes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from app.config.kept_open import KeptOpen
from app.config.root import Config
from app.config.watching import ConfigSource
from app.domain.errors import StartupError
from app.redaction.redactor import Redactor
from app.runners.station import Station
from app.telemetry import logs
from app.toolsets.registry import config_notices, open_toolsets

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1


@dataclass(eq=False)
class _Opened:
    station: Station
    closer: AsyncExitStack
    users: int = 0


class Stations:
    """The current station, and earlier ones until their last order has ended."""

    def __init__(self, source: ConfigSource) -> None:
        self.reload_requested = asyncio.Event()
        self._source = source
        self._kept = KeptOpen()
        self._opened: list[_Opened] = []
        self._secrets_so_far: frozenset[str] = frozenset()

    @property
    def current(self) -> Station:
        return self._opened[-1].station

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[Station]:
        opened = self._opened[-1]
        opened.users += 1
        try:
            yield opened.station
        finally:
            opened.users -= 1

    async def open(self, config: Config) -> None:
        """Raises StartupError."""
        self._secrets_so_far |= config.secrets
        logs.hide_with(Redactor(self._secrets_so_far).hide)
        async with AsyncExitStack() as stack:
            toolsets = await stack.enter_async_context(open_toolsets(config, self._kept))
            station = Station(config, toolsets)
            try:
                station.offer()
            except ValueError as error:
                raise StartupError(f"A runner cannot offer these toolsets: {error}") from None
            self._opened.append(_Opened(station, stack.pop_all()))
        unavailable = [
            f"The toolset {one.name} is unavailable: {one.unavailable}" for one in toolsets if one.unavailable
        ]
        for notice in (*config_notices(config), *unavailable):
            log.warning("%s", notice)

    async def watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.reload_requested.wait(), _LOOK_SECONDS)
            if self.reload_requested.is_set() or await asyncio.to_thread(self._source.has_changed):
                self.reload_requested.clear()
                try:
                    await self.open(await asyncio.to_thread(self._source.read))
                    log.info("Reloaded the config")
                except StartupError as error:
                    log.error("The config was not reloaded, and the earlier one stays: %s", error)
            for opened in [opened for opened in self._opened[:-1] if not opened.users]:
                self._opened.remove(opened)
                await opened.closer.aclose()

    async def close(self) -> None:
        while self._opened:
            await self._opened.pop().closer.aclose()
