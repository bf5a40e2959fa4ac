"""The tools' target. It counts side effects itself, and looks at the journal as each one arrives."""

import asyncio
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import asyncpg
from aiohttp import web

from app.demo.loopback import serve_in_thread
from tests.support.target import Target

_EXECUTIONS = "SELECT coalesce(max(executions), 0) FROM tool_call_attempts WHERE id = $1"


@dataclass
class Effect:
    arguments: dict
    attempt_id: str
    at: float
    # What the journal said on arrival; None if Postgres was away.
    executions: int | None = None


def result_for(key):
    return f"answer for {key}"


class Witness(Target):
    def __init__(self, database):
        super().__init__()
        self.effects = defaultdict(list)
        self.seconds = {}
        # What a write's plan reads, by key.
        self.versions = Counter()
        self._database = database

    def tool(self, name, effect, **overrides):
        plan = {"plan": {"http": {"url": self.url + "/versions/{{ key }}"}}} if effect == "write" else {}
        return super().tool(name, effect, **plan, **overrides)

    async def version(self, request):
        return web.Response(text=f"version {self.versions[request.match_info['key']]}")

    async def answer(self, request):
        arguments = {**request.query, **(await request.json() if request.body_exists else {})}
        if arguments["key"] not in self.seconds:
            return await super().answer(request)
        effect = Effect(arguments, request.headers["Idempotency-Key"], time.monotonic())
        self.effects[arguments["key"]].append(effect)
        try:
            effect.executions = await self._pool.fetchval(_EXECUTIONS, effect.attempt_id)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError):
            effect.executions = None
        await asyncio.sleep(self.seconds[arguments["key"]])
        return web.Response(text=result_for(arguments["key"]))

    async def connect(self, _):
        self._pool = await asyncpg.create_pool(self._database, min_size=0, max_size=8)
        yield
        self._pool.terminate()


@contextmanager
def running_witness(database):
    witness, app = Witness(database), web.Application(client_max_size=64 << 20)
    app.cleanup_ctx.append(witness.connect)
    app.router.add_get("/versions/{key}", witness.version)
    app.router.add_route("*", "/{tool}", witness.answer)
    with serve_in_thread(app) as witness.url:
        yield witness
