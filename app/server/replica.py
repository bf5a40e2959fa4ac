"""One serving process, as uvicorn runs it."""

import asyncio
import gc
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.auth.guards import check_bind
from app.api.problems import problem_response
from app.config.root import Config
from app.config.watching import ConfigSource
from app.domain.errors import StartupError, Unavailable
from app.redaction.redactor import Redactor
from app.server.application import Deployment, open_service
from app.telemetry.logs import configure_logs

# Reference counting frees nearly all that a turn allocates, so collecting every 700 allocations is wasted work.
_ALLOCATIONS_PER_COLLECTION = 20_000


@cache
def configure_process(config_path: Path | None) -> tuple[ConfigSource, Config]:
    source = ConfigSource(config_path)
    config = source.read()
    configure_logs(config.telemetry, Redactor(config.secrets).hide)
    return source, config


@dataclass
class Replica:
    """An ASGI app that is built at start-up, so that it can be sent to a worker process beforehand."""

    config_path: Path | None
    deployment: Deployment
    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app:
            return await _serve(self._app, scope, receive, send)
        await receive()
        async with AsyncExitStack() as stack:
            try:
                source, config = configure_process(self.config_path)
                # Again, as a worker that replaces another reads the file as it is by now.
                check_bind(config, self.deployment.host, self.deployment.open_bind)
                service = await stack.enter_async_context(open_service(source, config, self.deployment))
            except StartupError as error:
                return await send({"type": "lifespan.startup.failed", "message": str(error)})
            self._app = service.app
            _on_stop_signal(service.background.drain)
            loop = asyncio.get_running_loop()
            signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(service.reloader.request))
            # What exists by now lives as long as the process, so the collector need not walk it again.
            gc.freeze()
            gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
            await send({"type": "lifespan.startup.complete"})
            await receive()
        return await send({"type": "lifespan.shutdown.complete"})


async def _serve(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """As uvicorn stops, it cancels the requests that are left, and would give them a 500, which nobody retries."""
    has_answered = False

    async def send_and_note(message: Message) -> None:
        nonlocal has_answered
        has_answered = True
        await send(message)

    try:
        await app(scope, receive, send_and_note)
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if has_answered or not (task and task.cancelling()):
            raise
        await problem_response(Unavailable("This replica stopped before it could answer"))(scope, receive, send)


def _on_stop_signal(drain: Callable[[], None]) -> None:
    """Starts the drain as soon as a stop signal arrives.

    Uvicorn tells the app to shut down only after every connection has closed, but our streams close only on a drain.
    """
    loop = asyncio.get_running_loop()
    uvicorn_handler = signal.getsignal(signal.SIGTERM)

    def handle(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(drain)
        if callable(uvicorn_handler):
            uvicorn_handler(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
