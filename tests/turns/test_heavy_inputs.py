"""What heavy input gets back. `python -m benchmarks.stalls` measures how long it holds the event loop."""

import asyncio
import os

import pytest
from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

from app.domain.json_values import levels
from app.helper_processes import TooCostly, run_apart
from app.server.application import routed_app
from app.store import turns
from app.store.database import connect
from tests.support.heavy_inputs import HeavyInputs
from tests.support.provider import Call


@pytest.fixture(scope="module")
def heavy(launch_for_module, provider, target):
    return HeavyInputs(launch_for_module().api, provider, target)


@pytest.mark.parametrize("name", HeavyInputs.names())
def test_each_gets_its_answer(heavy, name):
    getattr(heavy, name)()


def _lists_in(schema):
    parts = (part for level in levels(schema) for part in level)
    return [part for part in parts if isinstance(part, dict) and part.get("type") in ("list", "tuple")]


def test_no_list_in_a_request_is_checked_past_its_first_bad_item():
    routes = iter_route_contexts(routed_app("all").routes)
    bodies = {
        route.path: route.body_field.field_info.annotation for route in routes if getattr(route, "body_field", None)
    }
    lists = [(path, found) for path, body in bodies.items() for found in _lists_in(TypeAdapter(body).core_schema)]
    assert {"/v1/turns", "/api/chat", "/v1/ag-ui"} < {path for path, _ in lists}
    assert not {path for path, found in lists if not found.get("fail_fast")}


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
