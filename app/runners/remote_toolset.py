"""The service's end of a remote call: it places an order, and waits for the reply on whichever replica that arrives."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Literal
from uuid import UUID, uuid4

from app.domain.json_types import Json
from app.domain.plans import InverseCall
from app.runners.files import with_files
from app.runners.messages import REPLY, Context, Declined, Ended, Order, PlanMade, Previewed, Reply
from app.runners.naming import NamedToolset
from app.store.database import patiently
from app.store.faults import DatabaseUnavailable
from app.store.runner_orders import Orders
from app.tools.admission import plain_description
from app.tools.tool import Call, InvalidArguments, NotAllowed, Offline, Outcome, PlanFailed, Planned, Preview, Tool

_LOOK_SECONDS = 0.5
# How long a runner that was cut off can still deliver the result of a write.
_WRITE_KEPT = timedelta(days=7)


class RemoteToolset:
    """One toolset of one runner."""

    def __init__(self, named: NamedToolset, orders: Orders) -> None:
        self.name = named.name
        self.instructions = named.offered.instructions
        self.unavailable = named.offered.unavailable
        self._named = named
        self._orders = orders
        self._tools = list(named.tools)
        self._offline = f"The runner {named.runner} is offline, so nothing ran."

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        match reply := await self._ask(self._order("preview", tool, arguments), tool):
            case Previewed():
                quorums = [quorum.model_copy(update={"is_toolsets": True}) for quorum in reply.quorums]
                summary = reply.summary and f"[{self.name}] {reply.summary}"
                description = f"[{self.name}] {reply.description}"
                return Preview(description, reply.effect, reply.effect_reason, reply.ask_reason, summary, quorums)
            case Declined(why="invalid"):
                raise InvalidArguments(reply.text)
            case Declined(why="forbidden"):
                raise NotAllowed(reply.text, self._source(reply.policy_source))
            case None:
                # The plan or the call will say that it is offline. If it is back by then, it checks its rules itself.
                return Preview(f"[{self.name}] {plain_description(tool.name, arguments)}", tool.effect)
        raise RuntimeError(f"the runner could not preview {tool.name}")

    async def plan(self, call: Call) -> Planned:
        if call.covers == {}:
            # It has no plan to compare. The runner makes sure of that again before it starts.
            return Planned()
        match reply := await self._ask(self._order("plan", call.tool, call.arguments, call), call.tool):
            case PlanMade():
                return Planned(reply.covers, None, reply.shown, reply.inverse and self._as_ours(reply.inverse))
            case Declined():
                raise PlanFailed(reply.text)
        raise Offline(self._offline)

    async def call(self, call: Call) -> Outcome:
        order = self._order("call", call.tool, call.arguments, call)
        if call.effect == "read":
            async with self._placed(order, call.tool):
                return await self._outcome(order.id, await self._reply_to(order.id))
        # By the attempt's id, so that there is one order for it however many workers come.
        order.id = call.attempt_id
        if call.rejoins:
            await patiently(lambda: self._orders.bar(order.id, _WRITE_KEPT))
        else:
            await patiently(lambda: self._orders.place(order.id, order.id, order.model_dump_json(), _WRITE_KEPT))
        reply = await self._reply_to(order.id)
        if reply is None and call.rejoins:
            return Outcome("failure", f"The call never reached the runner {self._named.runner}, so nothing ran.")
        return await self._outcome(order.id, reply)

    def _order(
        self, action: Literal["preview", "plan", "call"], tool: Tool, arguments: Json, call: Call | None = None
    ) -> Order:
        offered = self._named.tools[tool]
        return Order(
            id=uuid4(),
            action=action,
            toolset=self._named.offered.name,
            tool=offered.name,
            fingerprint=offered.fingerprint,
            arguments=self._named.for_runner(arguments),
            context=call and Context.model_validate(call, from_attributes=True),
        )

    async def _ask(self, order: Order, tool: Tool) -> Reply | None:
        async with self._placed(order, tool):
            return await self._reply_to(order.id)

    @asynccontextmanager
    async def _placed(self, order: Order, tool: Tool) -> AsyncIterator[None]:
        """For what changes nothing. The order goes when its asker does, which stops it on the runner."""
        attempt_id = order.context.attempt_id if order.context and order.action == "call" else None
        keep = timedelta(seconds=tool.timeout_seconds)
        try:
            await patiently(lambda: self._orders.place(order.id, attempt_id, order.model_dump_json(), 2 * keep))
            yield
        finally:
            with suppress(DatabaseUnavailable):
                await self._orders.discard(order.id)

    async def _reply_to(self, order_id: UUID) -> Reply | None:
        """None if the runner never had the order, and now never will."""
        with self._orders.database.signals.watch(str(order_id)) as watch:
            while progress := await patiently(lambda: self._orders.progress(order_id)):
                if progress.reply is not None:
                    return REPLY.validate_json(progress.reply)
                if progress.status == "withdrawn":
                    return None
                await watch.wait(_LOOK_SECONDS)
        return Ended(kind="uncertain", text="The order was given up before its reply was read.")

    async def _outcome(self, order_id: UUID, reply: Reply | None) -> Outcome:
        match reply:
            case Ended():
                source = self._source(reply.policy_source) if reply.kind == "refused" else None
                outcome = Outcome(reply.kind, reply.text, source, reply.end_turn)
                return await with_files(
                    outcome, reply.files, lambda at: patiently(lambda: self._orders.file_part(order_id, at))
                )
            case Declined(why="forbidden"):
                return Outcome("refused", reply.text, self._source(reply.policy_source))
            case Declined():
                return Outcome("failure", reply.text)
            case None:
                return Outcome("failure", self._offline)
        return Outcome("uncertain", "The runner's reply was no result.")

    def _source(self, its_own: str | None) -> str:
        return f"runner:{self._named.runner}" + (f":{its_own}" if its_own else "")

    def _as_ours(self, inverse: InverseCall) -> InverseCall | None:
        name = next((tool.name for tool, offered in self._named.tools.items() if offered.name == inverse.tool), None)
        changes = {"tool": name, "arguments": self._named.for_service(inverse.arguments)}
        return inverse.model_copy(update=changes) if name else None
