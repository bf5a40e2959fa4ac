"""Loads the config again on SIGHUP or when its files change, and swaps the snapshot."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

from app.config.root import Config
from app.config.watching import ConfigSource
from app.domain.errors import StartupError
from app.redaction.redactor import Redactor
from app.store.faults import DatabaseUnavailable
from app.telemetry import logs, metrics
from app.turns.engine.passing_on import report_abilities
from app.turns.engine.runtime import Runtime
from app.turns.engine.snapshot import Snapshot

log = logging.getLogger(__name__)

# These shape the process itself: its pools, its queue, its middleware and its log handlers.
_NEED_A_RESTART = ("database", "worker", "retention", "cors", "telemetry")
_LOOK_SECONDS = 1
# A config that was refused may lack a file that is not watched yet, such as a new include.
_RETRY_SECONDS = 10


class Reloader:
    """Owns every open snapshot: the current one, and earlier ones until their last call has ended."""

    def __init__(
        self, source: ConfigSource, open_snapshot: Callable[[Config], AbstractAsyncContextManager[Snapshot]]
    ) -> None:
        self._source = source
        self._open_snapshot = open_snapshot
        self._closers: dict[Snapshot, AsyncExitStack] = {}
        self._retiring: set[asyncio.Task[None]] = set()
        self._requested = asyncio.Event()
        self._refusal: str | None = None
        self._secrets_so_far: frozenset[str] = frozenset()

    async def open(self, config: Config) -> Snapshot:
        # A call that is still running may log a secret that the new config no longer has.
        self._secrets_so_far |= config.secrets
        logs.hide_with(Redactor(self._secrets_so_far).hide)
        closer = AsyncExitStack()
        snapshot = await closer.enter_async_context(self._open_snapshot(config))
        self._closers[snapshot] = closer
        return snapshot

    def request(self) -> None:
        self._requested.set()

    async def watch(self, runtime: Runtime) -> None:
        loop, retry_at = asyncio.get_running_loop(), 0.0
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._requested.wait(), _LOOK_SECONDS)
            is_news = self._requested.is_set() or await asyncio.to_thread(self._source.has_changed)
            if is_news or (self._refusal and loop.time() >= retry_at):
                self._requested.clear()
                await self._reload(runtime, is_news=is_news)
                retry_at = loop.time() + _RETRY_SECONDS

    async def close(self) -> None:
        while self._closers:
            await self._closers.popitem()[1].aclose()
        for task in self._retiring:
            task.cancel()

    async def _reload(self, runtime: Runtime, *, is_news: bool) -> None:
        running = runtime.snapshot
        try:
            wanted = await asyncio.to_thread(self._source.read)
            runtime.snapshot = await self.open(_applicable(wanted, running.config))
        except Exception as error:
            self._note_refusal(error, is_news=is_news)
            return
        self._refusal = None
        with suppress(DatabaseUnavailable, TimeoutError):
            await asyncio.wait_for(report_abilities(runtime), _LOOK_SECONDS)
        metrics.CONFIG_RELOADS.labels("applied").inc()
        for section in _NEED_A_RESTART:
            if getattr(wanted, section).model_dump() != getattr(running.config, section).model_dump():
                log.warning("The change to `%s` needs a restart; until then the earlier values hold", section)
        log.info("Reloaded the config")
        task = asyncio.create_task(self._retire(running))
        self._retiring.add(task)
        task.add_done_callback(self._retiring.discard)

    def _note_refusal(self, error: Exception, *, is_news: bool) -> None:
        is_explained = isinstance(error, StartupError)
        cause = str(error) if is_explained else type(error).__name__
        if is_news or cause != self._refusal:
            metrics.CONFIG_RELOADS.labels("refused").inc()
            log.error("The config was not reloaded, and the earlier one stays: %s", cause, exc_info=not is_explained)
        self._refusal = cause

    async def _retire(self, snapshot: Snapshot) -> None:
        await snapshot.until_unused()
        if closer := self._closers.pop(snapshot, None):
            await closer.aclose()


def _applicable(wanted: Config, running: Config) -> Config:
    """The wanted config, less what only a restart can change."""
    if wanted.auth.keyless and not running.auth.keyless:
        # A file that was cut short must not open the service to everyone.
        raise StartupError("auth: with no keys every caller is an admin, so removing the last one needs a restart")
    return wanted.model_copy(update={section: getattr(running, section) for section in _NEED_A_RESTART})
