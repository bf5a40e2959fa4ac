"""A runner's work: asking for orders, carrying each out once, and keeping its reply until the service has it."""

import asyncio
import logging
from base64 import b64encode
from contextlib import suppress
from uuid import UUID, uuid4

from app.runners import files
from app.runners.link import Link, Rejected
from app.runners.messages import Answer, Dispatch, Ended, FilePart, Order, Poll, Reply
from app.runners.stations import Stations
from app.telemetry import logs
from app.tools.tool import Outcome

log = logging.getLogger(__name__)

# An order is sent again only to a poll that does not list it. This also guards against a reply that comes twice.
_REMEMBERED_ORDERS = 10_000
_LAST_WORDS_SECONDS = 5


class Runner:
    """One process of a runner. The service never hands another process an order that this one was given."""

    def __init__(self, link: Link, stations: Stations) -> None:
        self._link = link
        self._stations = stations
        self._session = uuid4()
        self._held: dict[UUID, asyncio.Task[None]] = {}
        self._running: dict[UUID, asyncio.Task[Reply | Outcome]] = {}
        self._seen: dict[UUID, None] = {}

    async def serve(self) -> None:
        """Goes on until it is cancelled. Raises `Rejected`."""
        standing, offered = "active", None
        while True:
            offer, digest = self._stations.current.offer()
            is_news = offered != digest
            dispatch = await self._poll(
                offer=offer if standing == "unknown" else None, waits=not is_news or standing == "standby"
            )
            if dispatch.standing == "standby" != standing:
                log.warning("Another process with this key offers other tools. This one waits until that has gone")
            if dispatch.standing == "active" and is_news:
                log.info("Offering %d tools", sum(len(toolset.tools) for toolset in offer.toolsets))
                offered = digest
            standing = dispatch.standing

    async def leave(self, grace_seconds: float) -> None:
        """Takes no further order, and gives those in hand time to end and to be delivered."""
        farewell = asyncio.create_task(self._poll_while_leaving())
        await asyncio.wait([farewell], timeout=grace_seconds)
        for work in self._running.values():
            work.cancel()
        await asyncio.wait([farewell], timeout=_LAST_WORDS_SECONDS)
        if self._held:
            log.error("The replies to %d orders are lost, as the service could not be reached", len(self._held))
        for task in (farewell, *self._held.values()):
            task.cancel()

    async def _poll_while_leaving(self) -> None:
        # The first also fetches what the poll that was cut short had been handed.
        await self._poll(is_leaving=True, waits=False)
        while self._held:
            await asyncio.wait(self._held.values(), timeout=1)
            await self._poll(is_leaving=True, waits=False)

    async def _poll(self, **more: object) -> Dispatch:
        state = {"session": self._session, "held": [*self._held], "running": [*self._running]}
        poll = Poll.model_validate({**state, "digest": self._stations.current.offer()[1], **more})
        dispatch = Dispatch.model_validate_json(await self._link.post("poll", poll))
        for order_id in dispatch.stop:
            if work := self._running.pop(order_id, None):
                work.cancel()
        for order in dispatch.orders:
            if order.id not in self._seen:
                self._take(order)
        return dispatch

    def _take(self, order: Order) -> None:
        self._seen[order.id] = None
        if len(self._seen) > _REMEMBERED_ORDERS:
            del self._seen[next(iter(self._seen))]
        with logs.about(attempt_id=order.context and order.context.attempt_id):
            self._running[order.id] = work = asyncio.create_task(self._carry_out(order))
            self._held[order.id] = asyncio.create_task(self._deliver(order, work))

    async def _carry_out(self, order: Order) -> Reply | Outcome:
        async with self._stations.in_use() as station:
            return await station.carry_out(order)

    async def _deliver(self, order: Order, work: asyncio.Task[Reply | Outcome]) -> None:
        await asyncio.wait([work])
        self._running.pop(order.id, None)
        if work.cancelled():
            reply: Reply = Ended(kind="uncertain", text="The call was stopped on the runner.")
        elif error := work.exception():
            log.error("An order for %s failed unexpectedly: %s", order.tool, type(error).__name__)
            reply = Ended(kind="uncertain", text="The runner failed unexpectedly; its log has the cause.")
        else:
            done = work.result()
            reply = await self._send_files(order, done) if isinstance(done, Outcome) else done
        if order.action == "call":
            log.info("The call to %s ended: %s", order.tool, reply.kind if isinstance(reply, Ended) else "declined")
        try:
            await self._answer(order, reply)
        finally:
            del self._held[order.id]

    async def _send_files(self, order: Order, outcome: Outcome) -> Ended:
        """Gives the reply that names them. The service notes a file of which a part is missing."""
        with suppress(Rejected):
            for position, data in enumerate(files.parts_of(outcome)):
                part = FilePart(session=self._session, position=position, data=b64encode(data))
                await self._link.post(f"orders/{order.id}/parts", part)
        return Ended.model_validate(vars(outcome) | {"files": files.describe(outcome)})

    async def _answer(self, order: Order, reply: Reply) -> None:
        path = f"orders/{order.id}/answer"
        try:
            await self._link.post(path, Answer(session=self._session, reply=reply))
        except Rejected as error:
            log.error("The reply for %s was refused: %s", order.tool, error)
            kind = reply.kind if isinstance(reply, Ended) else "failure"
            brief = Ended(kind=kind, text="The runner's reply was too large for the service, or for a proxy before it.")
            await self._link.post(path, Answer(session=self._session, reply=brief))
