"""What heavy input gets back. `python -m benchmarks.stalls` measures how long it holds the event loop."""

import asyncio
import os

import pytest

from app.helper_processes import TooCostly, run_apart
from app.store import turns
from app.store.database import connect
from tests.support.heavy_inputs import HeavyInputs
from tests.support.provider import Call


@pytest.fixture
def heavy(api, provider, target):
    return HeavyInputs(api, provider, target)


@pytest.mark.parametrize(
    "name", ["doubling_references", "branching_schema_of_an_answer", "slow_patterns", "long_list_for_an_answer"]
)
def test_work_with_no_bound_ends(heavy, name):
    getattr(heavy, name)()


def test_a_schema_with_references_still_checks_a_call(api, provider):
    schema = {"$defs": {"n": {"type": "integer"}}, "properties": {"a": {"$ref": "#/$defs/n"}}}
    script = provider.script([Call("pick", {"a": "x"}), Call("pick", {"a": 1})])
    pause = api.pause(script.ask, client_tools=[{"name": "pick", "parameters": schema}])
    assert api.statuses(pause["turn_id"]) == ["rejected", "awaiting_client"]


def test_a_long_answer_still_gets_its_sections(api, provider):
    script = provider.script("## Fix\n" + "x" * 20_000)
    body = {"title": script.ask, "description": "", "sections": {"Fix": "How"}}
    assert api.post("/v1/investigations", json=body).json()["sections"] == {"Fix": "x" * 20_000}


async def test_a_helper_that_runs_out_of_time_is_replaced():
    with pytest.raises(TooCostly, match=r"0\.1 s"):
        await run_apart("a", 0.1, sum, range(10**12))
    assert await run_apart("a", 1, os.getpid) != os.getpid()


async def test_questions_that_never_fitted_do_not_pile_up(service, provider):
    def ask(text, **body):
        return service.api.post("/v1/turns", json={"ask": text, **body}).json()

    def converse():
        first = ask("1," * 1_400_000)
        for _ in range(3):
            assert ask("1," * 1_400_000, conversation_id=first["conversation_id"])["status"] == "failed"
        return first

    first = await asyncio.to_thread(converse)
    database = await connect(service.database, 3)
    try:
        (loaded,) = (await turns.read(database, [first["id"]], "history")).values()
    finally:
        await database.close()
    assert [len(row.body["content"]) > 100 for row in turns.parse(loaded).recent] == [False, False, True, True]
    later = await asyncio.to_thread(ask, provider.script().ask, conversation_id=first["conversation_id"])
    assert later["status"] == "completed"
