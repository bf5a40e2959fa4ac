"""Finds free ports on loopback, and runs small servers there."""

import asyncio
import random
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web


def free_port() -> int:
    """A port below the ephemeral range, where no outgoing connection can take it before its server listens."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


@contextmanager
def serve_in_thread(app: web.Application, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Serves `app` on a free loopback port, apart from the caller's event loop if it has one. Gives its URL."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)

    async def listen() -> str:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"

    loop = asyncio.new_event_loop()

    def run() -> None:
        # A Runner cancels what is left, and closes the loop.
        with asyncio.Runner(loop_factory=lambda: loop):
            loop.run_forever()

    thread = threading.Thread(target=run, name="loopback-server", daemon=True)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(listen(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
