"""A TCP relay that can be cut as a network is: nothing fails, and nothing arrives."""

import asyncio
import itertools
import threading
from contextlib import suppress
from functools import partial


class Cable:
    """Leads to each of `ports` on loopback from a port of its own. Use it in a `with` block."""

    def __init__(self, ports):
        self._far_ports = ports
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._is_whole = asyncio.Event()
        self._servers, self._connections = [], set()

    def __enter__(self):
        self._thread.start()
        self._run(self._open())
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def carry(self, url):
        """The URL, with the cable's ports in place of the far ones."""
        for far, server in zip(self._far_ports, self._servers, strict=False):
            url = url.replace(f"127.0.0.1:{far}", f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        return url

    @property
    def any_url(self):
        """Leads to each far port in turn, as a load balancer does."""
        return f"http://127.0.0.1:{self._servers[-1].sockets[0].getsockname()[1]}"

    def cut(self):
        self._loop.call_soon_threadsafe(self._is_whole.clear)

    def mend(self, *, reset=False):
        """What was sent meanwhile arrives late. With `reset` it is lost, and so are the connections."""
        self._run(self._mend(reset))

    def _run(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self):
        self._is_whole.set()
        for ports in (*([port] for port in self._far_ports), self._far_ports):
            accept = partial(self._accept, itertools.cycle(ports))
            self._servers.append(await asyncio.start_server(accept, "127.0.0.1", 0))

    async def _mend(self, reset):
        if reset:
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)
        self._is_whole.set()

    async def _close(self):
        for server in self._servers:
            server.close()
        await self._mend(reset=True)

    def _accept(self, ports, reader, writer):
        connection = asyncio.create_task(self._relay(next(ports), reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _relay(self, port, near_reader, near_writer):
        await self._is_whole.wait()
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                await asyncio.gather(self._pump(near_reader, far_writer), self._pump(far_reader, near_writer))
            finally:
                far_writer.close()

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._is_whole.wait()
                writer.write(data)
                await writer.drain()
        await self._is_whole.wait()
        writer.close()
