"""Replicas in one process, on real Postgres, whose model and tools move only when a test lets them."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress

from app.config.root import Config
from app.llm.model import ProposedCall, Reply, Usage
from app.redaction.redactor import Redactor
from app.store.database import Database
from app.store.faults import DatabaseUnavailable
from app.tools.catalogue import Toolsets
from app.tools.tool import Outcome, Plan, Preview, Tool
from app.turns.engine.runtime import Runtime
from app.turns.engine.snapshot import Snapshot
from app.turns.worker.claiming import Worker
from tests.support.histories import request_faults

CONFIG = Config.model_validate({"models": {"main": {"model": "openai/rigged"}}, "worker": {"max_takeovers": 2}})
TOOLS = [
    Tool("read", "rig", "", {"type": "object"}, effect="read"),
    Tool("write", "rig", "", {"type": "object"}),
    Tool("idempotent_write", "rig", "", {"type": "object"}, idempotent=True),
]


class FlakyDatabase(Database):
    """Can lose the next commit, or only its acknowledgement."""

    busy = 0
    lose = None

    async def fetch(self, query, /, *arguments):
        loses, self.lose = (self.lose, None) if query.startswith("WITH") else (None, self.lose)
        self.busy += 1
        try:
            rows = [] if loses == "commit" else await asyncio.shield(super().fetch(query, *arguments))
        finally:
            self.busy -= 1
        if loses:
            raise DatabaseUnavailable("lost")
        return rows


class World:
    """The model, the toolset and the briefing at once. It records each broken promise in `faults`."""

    name, instructions, unavailable = "main", "", None
    context_window, max_output_tokens = 128_000, 1_000

    def __init__(self, database):
        self.database = database
        self.faults = []
        self.started = Counter()
        self.ran_with = {}
        # Of all that the writes change. It only rises.
        self.version = 0
        self.model_calls = []
        self.tool_calls = []
        self.tasks = []
        self._numbers = random.Random(0)

    def system_prompt(self, toolsets, instructions):
        return "Investigate."

    def tools(self):
        return TOOLS

    async def preview(self, tool, arguments):
        return Preview(tool.name, tool.effect)

    async def plan(self, call):
        return Plan("rig", "A change", f"from version {self.version}")

    async def call(self, call):
        self.started[call.attempt_id] += 1
        self.ran_with[call.attempt_id] = call.arguments
        rows = await self.database.fetch(
            "SELECT executions, plan::text FROM tool_call_attempts WHERE id = $1", call.attempt_id
        )
        if not rows or rows[0]["executions"] < self.started[call.attempt_id]:
            self.faults.append("a tool started before its attempt was committed as running")
        elif call.effect == "write" and json.loads(rows[0]["plan"])["detail"] != call.plan.detail:
            self.faults.append("a write started on another plan than the journal shows")
        return Outcome(await _wait_in(self.tool_calls), "output")

    async def reply(self, request, listener):
        self.faults += request_faults({"messages": [m.body for m in request.messages], "tools": request.tools})
        listener.delta("content", "Thinking")
        names = await _wait_in(self.model_calls)
        calls = [ProposedCall("same", name, {"n": self._numbers.random()}, "") for name in names]
        return Reply("Thinking", "", calls, Usage(), "main")

    def replica(self):
        """Its hub is its own, so it hears nothing of the others: only the fence can stop it."""
        return Runtime(self.database, Snapshot(CONFIG, {"main": self}, Toolsets([self]), self, Redactor(()), None))

    def work_on(self, job):
        self.tasks.append(asyncio.create_task(Worker(self.replica(), {}).run_job(job)))

    async def settle(self):
        quiet = 0
        while quiet < 3:
            await asyncio.sleep(0.001)
            quiet = 0 if self.database.busy else quiet + 1

    async def crash(self, task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _wait_in(waiting):
    waiting.append(released := asyncio.get_running_loop().create_future())
    try:
        return await released
    finally:
        waiting.remove(released)
