"""A worker that loses its turn, or its database, while it stores a write's file."""

import asyncio
import re
from uuid import UUID

import asyncpg
import pytest

from app.domain.callers import Caller
from app.domain.files import File
from app.store import artifacts
from app.store.database import connect
from app.store.faults import DatabaseUnavailable
from app.store.migrate import migrate
from app.tools.tool import Outcome
from app.turns.facade import Turns
from app.turns.starting import NewTurn, TurnOptions
from tests.turns.engine.rig import World

ADMIN = Caller("ana", "default", frozenset({"admin"}))


class WorldWithFiles(World):
    async def call(self, call):
        self.started[call.attempt_id] += 1
        return Outcome("success", "changed", files=(File("before.txt", "as it was"),))


@pytest.fixture
async def world(database):
    connected = await connect(database, 4)
    await migrate(connected)
    world = WorldWithFiles(connected)
    yield world
    for task in world.tasks:
        await world.crash(task)
    await connected.close()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


async def begin_write(world):
    turns = Turns(world.replica())
    turn = (await turns.start(ADMIN, NewTurn("Go", TurnOptions(preapproved_tools=("*",))))).state.turn
    world.work_on(turn.job)
    await until(lambda: world.model_calls)
    world.model_calls[0].set_result(["idempotent_write"])
    return turns, turn


async def test_a_fenced_workers_file_is_never_seen(world, monkeypatch):
    stored, go_on, add_chunk = asyncio.Event(), asyncio.Event(), artifacts.add_chunk

    async def slowly(*arguments):
        await add_chunk(*arguments)
        stored.set()
        await go_on.wait()

    monkeypatch.setattr(artifacts, "add_chunk", slowly)
    turns, turn = await begin_write(world)
    await stored.wait()
    await turns.cancel(ADMIN, turn.id)
    go_on.set()
    await world.tasks[0]
    (attempt,) = await turns.journal.of_turn(ADMIN, turn.id)
    assert (attempt.status, attempt.late_result, attempt.artifacts) == ("outcome_unknown", "succeeded: changed", ())
    ((id,),) = await world.database.fetch("SELECT id FROM artifacts")
    assert await artifacts.visible(world.database, ADMIN.scope, [UUID(int=id.int)]) == {}


@pytest.mark.parametrize(
    ("fault", "result"),
    [
        (DatabaseUnavailable("gone"), "changed"),
        (asyncpg.DataError("refused"), "changed\n[The file before.txt was not kept: it could not be stored.]"),
    ],
)
async def test_a_fault_of_the_store_leaves_a_write_succeeded_once(world, monkeypatch, fault, result):
    faults, add_chunk = [fault], artifacts.add_chunk

    async def failing_once(*arguments):
        await add_chunk(*arguments)
        if faults:
            raise faults.pop()

    monkeypatch.setattr(artifacts, "add_chunk", failing_once)
    turns, turn = await begin_write(world)
    await until(lambda: not faults and world.model_calls)
    (attempt,) = await turns.journal.of_turn(ADMIN, turn.id)
    assert (attempt.status, attempt.result, world.started[attempt.id]) == ("succeeded", result, 1)
    assert len(attempt.artifacts) == (result == "changed")


async def test_a_turn_without_files_asks_nothing_about_them(world, monkeypatch):
    statements = []

    def noting(send):
        return lambda statement, *arguments: statements.append(str(statement)) or send(statement, *arguments)

    async def call(call):
        return Outcome("success", "changed")

    monkeypatch.setattr(world, "call", call)
    for name in ("run", "fetch"):
        monkeypatch.setattr(world.database, name, noting(getattr(world.database, name)))
    turns, turn = await begin_write(world)
    await until(lambda: any(not reply.done() for reply in world.model_calls))
    world.model_calls[-1].set_result([])
    await world.tasks[0]
    assert (await turns.get(ADMIN, turn.id)).turn.status == "completed"
    assert statements and not re.search(r"artifact_|(FROM|INTO) artifacts", " ".join(statements))
