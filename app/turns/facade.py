"""What the HTTP layer may do with turns, and the background work that keeps them moving."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Literal
from uuid import UUID

from app.config.root import Config
from app.domain.callers import Caller
from app.domain.records import Event
from app.llm.registry import open_models
from app.notifications.webhooks import open_sender
from app.redaction.redactor import Redactor
from app.store.commit.writer import Writer
from app.store.database import Database
from app.store.live.hub import Hub
from app.store.live.listener import NoticeListener
from app.store.retention import Retention
from app.tools.catalogue import Catalogue
from app.tools.tool import Toolset
from app.turns.deciding import Answers, decide
from app.turns.engine import transitions
from app.turns.engine.commit import revise
from app.turns.engine.read_result_tool import ReadResultTool
from app.turns.engine.runtime import Briefing, Runtime
from app.turns.engine.state import TurnState
from app.turns.following import Cursor, follow
from app.turns.reading import visible_turn
from app.turns.starting import NewTurn, Starter
from app.turns.worker import maintenance
from app.turns.worker.claiming import Worker

log = logging.getLogger(__name__)

ReplicaRole = Literal["all", "api", "worker"]
_EXPIRY_SECONDS = 1


class Turns:
    def __init__(self, runtime: Runtime, worker: Worker | None) -> None:
        self.runtime = runtime
        # False once a background task has died, which only a restart mends.
        self.healthy = True
        self._worker = worker
        self._starter = Starter(runtime)

    async def start(self, caller: Caller, new: NewTurn) -> Cursor:
        return await self._starter.start(caller, new)

    async def decide(self, caller: Caller, turn_id: UUID, answers: Answers) -> Cursor:
        return await decide(self.runtime, caller, turn_id, answers)

    async def get(self, caller: Caller, turn_id: UUID) -> TurnState:
        return await visible_turn(self.runtime, caller, turn_id)

    async def cancel(self, caller: Caller, turn_id: UUID) -> TurnState:
        """A turn that has already ended stays as it is."""
        found = await self.get(caller, turn_id)
        # Whoever may both ask and decide for the tenant may also stop its turns, such as an alert's.
        caller.require("ask", "Cancelling a turn")

        def cancel(state: TurnState) -> None:
            if state.turn.finished_at is None:
                transitions.cancel(state, self.runtime.model_of(state.turn), f"cancelled by {caller.name}")

        return await revise(self.runtime, turn_id, cancel) or found

    def follow(self, cursor: Cursor, *, across_pauses: bool = False) -> AsyncGenerator[list[Event]]:
        return follow(self.runtime, cursor, across_pauses=across_pauses)

    def drain(self) -> None:
        if self.runtime.draining:
            return
        self.runtime.draining = True
        if self._worker:
            self._worker.drain()
        for feed in self.runtime.hub.watched.values():
            feed.wake()

    def keep_running(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def note_death(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                log.critical("A background task died", exc_info=error)
                self.healthy = False

        task = asyncio.create_task(work)
        task.add_done_callback(note_death)
        return task


@asynccontextmanager
async def open_turns(
    config: Config,
    database: Database,
    toolsets: Sequence[Toolset],
    briefing: Briefing,
    *,
    role: ReplicaRole = "all",
    listen_dsn: str | None = None,
) -> AsyncIterator[Turns]:
    async with AsyncExitStack() as stack:
        models = await stack.enter_async_context(open_models(config.models))
        sender = await stack.enter_async_context(open_sender(config.webhooks))
        hub = Hub()
        catalogue = Catalogue([*toolsets, ReadResultTool(database, models)])
        runtime = Runtime(
            config, database, hub, Writer(database, hub), models, catalogue, briefing, Redactor(config.secrets)
        )
        worker = None if role == "api" else Worker(runtime, sender.deliver)
        turns = Turns(runtime, worker)
        listener, retention = NoticeListener(database, hub, listen_dsn), Retention(database, config.retention)
        background = (
            listener.listen(),
            listener.poll(),
            maintenance.every(_EXPIRY_SECONDS, lambda: maintenance.expire_approvals(runtime)),
            maintenance.every(config.worker.takeover_after_seconds / 2, lambda: maintenance.replace_lost_jobs(runtime)),
            maintenance.every(retention.interval_seconds, retention.sweep),
        )
        tasks = [*map(turns.keep_running, background)]
        working = turns.keep_running(worker.work()) if worker else None
        try:
            yield turns
        finally:
            turns.drain()
            if worker and working:
                await asyncio.wait([working], timeout=worker.drain_seconds)
                tasks.append(working)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)
