"""Keeps a session with one MCP server open, and its tool list current."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import mcp_types
from mcp import Client
from mcp.client.session import IncomingMessage
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from app.config.mcp import McpServerConfig
from app.redaction.redactor import Redactor
from app.toolsets.http_client import trusting
from app.toolsets.mcp.transports import Transport

log = logging.getLogger(__name__)

MAX_TOOLS = 2_000
_MAX_PAGES = 200
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 10
_SHORTEST_REFRESH_SECONDS = 0.05


class Unreachable(Exception):
    """No session could be had, so nothing was sent. The message says why."""


@dataclass(eq=False)
class Session:
    """One open session with the server, and the calls that are using it."""

    client: Client
    calls: int = 0
    # Set to have the link look at this session again.
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    # A broken session takes no new calls, and is closed once its last has ended.
    broken: bool = False

    def give_up(self) -> None:
        self.broken = True
        self.stirred.set()

    @contextmanager
    def in_use(self) -> Iterator[Client]:
        self.calls += 1
        try:
            yield self.client
        finally:
            self.calls -= 1
            if self.broken:
                self.stirred.set()


class Link:
    """The connection to one server. It outlives a reload that leaves the server's settings as they were.

    The SDK's sessions must be opened and closed by one task. That is `run`; callers borrow the session.
    """

    def __init__(self, name: str, config: McpServerConfig, transport: Transport) -> None:
        self._name, self._config, self.transport = name, config, transport
        # The same list until the server's tools change. Kept while it is away, so that an approval can wait that out.
        self.listing: list[mcp_types.Tool] = []
        self.fault: str | None = "Not connected yet."
        self._session: Session | None = None
        self._wanted = asyncio.Event()
        self._stopping = False
        # The wait for the server that `run` is in, if any.
        self._waiting: asyncio.Timeout | None = None
        # Replaced each time that an attempt to connect ends.
        self._attempted = asyncio.Event()
        self._listings_begun = self._latest_listing = 0

    async def run(self) -> None:
        delay, loop = _FIRST_RETRY_SECONDS, asyncio.get_running_loop()
        while not self._stopping:
            self._wanted.clear()
            began = loop.time()
            try:
                await self._hold_session()
            except Exception as error:
                self._note_fault(error)
            if loop.time() - began > self._config.connect_timeout_seconds + _LONGEST_RETRY_SECONDS:
                delay = _FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), delay)
            delay = min(delay * 2, _LONGEST_RETRY_SECONDS)

    def stop(self) -> None:
        """Not by cancelling `run`, which could cut short the SDK's shutdown of a server's process."""
        self._stopping = True
        self._wanted.set()
        if self._session:
            self._session.give_up()
        if self._waiting and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def first_attempt(self) -> None:
        await self._attempted.wait()

    async def checked_session(self) -> Session:
        """A session that has just listed its tools, which shows that it is alive. Raises Unreachable."""
        for _ in range(2):
            session = await self._open_session()
            try:
                await self.refresh(session)
            except asyncio.CancelledError:
                # It may have been waiting on a connection that is dead.
                session.stirred.set()
                raise
            except Exception as error:
                cause = self.transport.explain(error)
                session.give_up()
            else:
                return session
        raise Unreachable(cause)

    async def refresh(self, session: Session) -> None:
        self._listings_begun += 1
        number = self._listings_begun
        tools = await all_tools(session.client)
        # Listings may end out of order.
        if number > self._latest_listing:
            self._latest_listing = number
            if tools != self.listing:
                self.listing = tools

    async def _open_session(self) -> Session:
        # The first attempt to end may have begun before the server came back.
        for _ in range(2):
            if self._session is None or self._session.broken:
                self._wanted.set()
                await self._attempted.wait()
            if self._session and not self._session.broken:
                return self._session
        raise Unreachable(self.fault or "it closed the connection")

    async def _hold_session(self) -> None:
        stirred = asyncio.Event()

        async def on_message(message: IncomingMessage) -> None:
            if isinstance(message, mcp_types.ToolListChangedNotification | Exception):
                stirred.set()

        try:
            async with (
                asyncio.timeout(self._config.connect_timeout_seconds) as self._waiting,
                self.transport.session(on_message) as client,
            ):
                session = Session(client, stirred=stirred)
                await self.refresh(session)
                self._waiting.reschedule(None)
                self._waiting, self._session = None, session
                self._end_attempt(None)
                async with asyncio.TaskGroup() as tasks:
                    listening = tasks.create_task(_listen(session))
                    await self._watch(session)
                    listening.cancel()
        finally:
            self._waiting = self._session = None

    async def _watch(self, session: Session) -> None:
        while not self._stopping and not (session.broken and not session.calls):
            with suppress(TimeoutError):
                await asyncio.wait_for(session.stirred.wait(), self._config.refresh_seconds)
            session.stirred.clear()
            if not session.broken:
                try:
                    async with asyncio.timeout(self._config.connect_timeout_seconds) as self._waiting:
                        await self.refresh(session)
                except Exception as error:
                    # A server that is busy with a call may be slow to list.
                    if not (isinstance(error, TimeoutError) and session.calls):
                        session.give_up()
                self._waiting = None
                await asyncio.sleep(_SHORTEST_REFRESH_SECONDS)

    def _note_fault(self, error: Exception) -> None:
        fault = f"The MCP server cannot be reached: {self.transport.explain(error)}"
        if fault != self.fault and not self._stopping:
            log.warning("%s: %s", self._name, fault)
        self._end_attempt(fault)

    def _end_attempt(self, fault: str | None) -> None:
        self.fault = fault
        self._attempted.set()
        self._attempted = asyncio.Event()


async def all_tools(client: Client, *, most: int = MAX_TOOLS, most_pages: int = _MAX_PAGES) -> list[mcp_types.Tool]:
    tools: list[mcp_types.Tool] = []
    cursor = None
    for _ in range(most_pages if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools, cursor = tools + page.tools, page.next_cursor
        if not cursor or len(tools) > most:
            break
    if cursor or len(tools) > most:
        raise ValueError(f"it lists more than {most:,} tools or {most_pages} pages of them")
    return tools


async def _listen(session: Session) -> None:
    """From protocol 2026-07-28 on, a server announces changes only to subscribers."""
    with suppress(ListenNotSupportedError, MCPError):
        while True:
            with suppress(SubscriptionLost, ConnectionClosedError):
                async with session.client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        session.stirred.set()
            session.stirred.set()
            await asyncio.sleep(_LONGEST_RETRY_SECONDS)


@asynccontextmanager
async def open_link(name: str, config: McpServerConfig, redactor: Redactor) -> AsyncIterator[Link]:
    """Waits for the first attempt to connect. If that fails, further ones follow in the background."""
    tls = await asyncio.to_thread(trusting, config.config.ca_file)
    link = Link(name, config, await asyncio.to_thread(Transport, name, config, tls, redactor))
    running = asyncio.create_task(link.run())
    try:
        await link.first_attempt()
        yield link
    finally:
        link.stop()
        await running
