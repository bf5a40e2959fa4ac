"""The facade's part for runners: listing them, and their own requests."""

import time
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from app.domain.callers import Caller
from app.domain.encoding import encode
from app.runners.messages import (
    MOST_IN_HAND,
    POLL_SECONDS,
    Answer,
    Declined,
    Dispatch,
    Ended,
    FilePart,
    Offer,
    Order,
    Poll,
)
from app.store import runners
from app.store.runner_orders import Orders
from app.turns.engine.runtime import Runtime

_LOOK_SECONDS = 1
_LATE_STATUSES = {"success": "succeeded", "failure": "failed", "refused": "rejected", "stale": "rejected"}


class RunnerToolset(BaseModel):
    name: str = Field(description="As rules and `instance` know it.")
    tools: int
    unavailable: str | None


class RunnerView(BaseModel):
    name: str
    connected: bool = False
    last_seen_at: datetime | None = Field(None, description="Null if it has never connected.")
    toolsets: list[RunnerToolset] = []


class Runners:
    """The runners of a caller's tenant. There is one for each name that has a key of the role `runner`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._database = runtime.database

    async def all(self, caller: Caller) -> list[RunnerView]:
        views = {name: RunnerView(name=name) for name in self._runtime.snapshot.config.auth.runners_of(caller.tenant)}
        for row in await runners.named(self._database, caller.tenant, list(views)):
            view = views[row["name"]]
            view.connected, view.last_seen_at = row["connected"], row["seen_at"]
            view.toolsets = [
                RunnerToolset(name=f"{view.name}.{one.name}", tools=len(one.tools), unavailable=one.unavailable)
                for one in Offer.model_validate_json(row["offer"]).toolsets
            ]
        return list(views.values())

    async def poll(self, caller: Caller, poll: Poll) -> Dispatch:
        """Orders are handed over only as a poll begins, which shows that the runner was alive after they were placed.

        One that is placed later just ends the wait, so a runner that has died meanwhile is never handed it.
        """
        orders, who = self._orders(caller), (self._database, caller.tenant, caller.name, poll.session)
        with self._database.signals.watch(orders.signal) as watch:
            if poll.is_leaving:
                await runners.leave(*who)
                standing: runners.Standing = "standby"
            elif (standing := await runners.check_in(*who, poll.digest)) == "unknown" and poll.offer:
                await runners.register(
                    *who, poll.digest, encode(self._runtime.snapshot.redactor.hide_in(poll.offer.model_dump()))
                )
                standing = "active"
            takes_new = standing == "active" and len(poll.held) < MOST_IN_HAND
            bodies = await orders.hand_over(poll.session, poll.held, MOST_IN_HAND - len(poll.held), takes_new=takes_new)
            stop = await orders.to_stop(poll.running)
            if poll.waits and not (bodies or stop or standing == "unknown"):
                until = time.monotonic() + POLL_SECONDS - _LOOK_SECONDS
                while not (stop or self._runtime.draining or time.monotonic() > until):
                    await watch.wait(_LOOK_SECONDS)
                    if takes_new and await orders.any_waits():
                        break
                    stop = await orders.to_stop(poll.running)
        return Dispatch(standing=standing, orders=[*map(Order.model_validate_json, bodies)], stop=stop)

    async def answer(self, caller: Caller, order_id: UUID, answer: Answer) -> None:
        """Returning is the acknowledgement, also of a repeat, or of a reply that nobody waits for."""
        orders, reply, late = self._orders(caller), answer.reply, None
        if isinstance(reply, Ended | Declined):
            reply.text = await self._runtime.snapshot.redactor.long_result(reply.text)
            status = _LATE_STATUSES.get(reply.kind) if isinstance(reply, Ended) else "rejected"
            late = status and f"{status}: {reply.text}"
        await orders.answer(order_id, answer.session, encode(reply.model_dump(mode="json")), late)

    async def take_file_part(self, caller: Caller, order_id: UUID, part: FilePart) -> None:
        await self._orders(caller).add_file_part(order_id, part.session, part.position, part.data)

    def _orders(self, caller: Caller) -> Orders:
        caller.require("runner", "Acting as a runner")
        return Orders(self._database, caller.tenant, caller.name)
