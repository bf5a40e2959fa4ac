import asyncio
import json
import textwrap

import pytest

from app.domain.errors import StartupError
from app.tools.tool import InvalidArguments, Outcome
from tests.support.toolsets import bench, own

IMPORTS = """\
from __future__ import annotations
import asyncio, datetime, sys, threading
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from app.toolsets.extensions import Call, EndTurn, OutcomeUnknown, Refuse, ToolError
"""


@pytest.fixture
def code(tmp_path):
    return lambda source: (tmp_path / "mine.py").write_text(IMPORTS + textwrap.dedent(source))


async def test_a_signature_is_the_schema_and_arguments_arrive_typed(tmp_path, code):
    code('''
        class Window(BaseModel):
            since: datetime.date

        async def find(schema: Annotated[str, Field(description="Its name")], window: Window, call: Call,
                       level: Literal["warn", "error"] = "error"):
            """Finds things."""
            return {"by": call.requested_by, "schema": schema, "day": window.since.day, "level": level}
    ''')
    async with bench(tmp_path, **own({"python": "mine.py:find"})) as tools:
        tool = tools.tools["tool"]
        assert (tool.description, tool.effect) == ("Finds things.", "write")
        assert tool.input_schema["properties"]["schema"] == {"type": "string", "description": "Its name"}
        assert list(tool.input_schema["properties"]) == ["schema", "window", "level"]
        assert tool.input_schema["required"] == ["schema", "window"]
        assert tool.input_schema["additionalProperties"] is False
        arguments = {"schema": "s", "window": {"since": "2026-03-04"}}
        assert (await tools.preview(**arguments)).description == 'find(schema="s", window={"since":"2026-03-04"})'
        result = json.loads((await tools.call(**arguments)).text)
        assert result == {"by": "oncall", "schema": "s", "day": 4, "level": "error"}
        with pytest.raises(InvalidArguments, match=r"window\.since"):
            await tools.preview(schema="s", window={"since": "yesterday"})


async def test_only_a_tool_errors_message_is_meant_for_the_model(tmp_path, code):
    code("""
        def fail(how: str):
            if how == "exit":
                sys.exit(1)
            raise {"told": ToolError, "unknown": OutcomeUnknown, "bug": KeyError, "stop": StopIteration}[how]("why")
    """)
    async with bench(tmp_path, **own({"python": "mine.py:fail"})) as tools:
        assert await tools.call(how="told") == Outcome("failure", "why")
        assert await tools.call(how="unknown") == Outcome("uncertain", "why")
        for how, raised in (("bug", KeyError), ("exit", RuntimeError), ("stop", RuntimeError)):
            with pytest.raises(raised):
                await tools.call(how=how)


async def test_plain_functions_block_neither_the_loop_nor_each_other(tmp_path, code):
    code("""
        everyone = threading.Barrier(50)

        def meet():
            everyone.wait(60)
    """)
    async with bench(tmp_path, **own({"python": "mine.py:meet"})) as tools:
        assert set(await asyncio.gather(*(tools.call() for _ in range(50)))) == {Outcome("success", "")}


async def test_a_predicate_asks_for_some_calls_and_cannot_change_them(tmp_path, code):
    code("""
        def query(rows: int):
            return rows

        def is_big(arguments):
            rows = arguments.pop("rows")
            return {1: False, 2: True, 3: "That is a lot."}[rows]
    """)
    tool = {"python": "mine.py:query", "needs_approval": "mine.py:is_big", "effect": "read"}
    async with bench(tmp_path, **own(tool)) as tools:
        reasons = [(await tools.preview(rows=rows)).ask_reason for rows in (1, 2, 3)]
        assert reasons == [None, "tool asks for approval of these arguments.", "That is a lot."]
        assert (await tools.call(rows=1)).text == "1"
        with pytest.raises(KeyError):
            await tools.preview(rows=4)


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("", "mine.py:f", "there is no function named f"),
        ("", "no_such_module:f", "cannot be imported: ModuleNotFoundError"),
        ("def f(:", "mine.py:f", "cannot be imported: SyntaxError"),
        ("sys.exit(2)", "mine.py:f", "cannot be imported: SystemExit"),
        ("def f(x): pass", "mine.py:f", "x has no type annotation"),
        ("def f(*xs: int): pass", "mine.py:f", "xs must be a parameter that can be passed by name"),
        ("def f(x: threading.Event): pass", "mine.py:f", "its signature gives no JSON Schema"),
        ("def f(x: Undefined): pass", "mine.py:f", "Undefined"),
    ],
)
async def test_a_function_that_cannot_be_a_tool_stops_the_start(tmp_path, code, source, name, cause):
    code(source)
    with pytest.raises(StartupError, match=f"toolsets.own: {name}: .*{cause}"):
        async with bench(tmp_path, **own({"python": name})):
            pass


def hooked(*hooks, command="echo {{ text }} | tee ran", **tool):
    return {**own({"command": command, **tool}), "hooks": list(hooks)}


WITHHELD = "The call was made, but its output is withheld: the hook check failed."
BROKEN = Outcome("refused", "The hook check failed, so nothing ran.", "hook:check")


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("call.arguments['text'] = 'changed'", Outcome("success", "a\n")),
        ("return Refuse('frozen')", Outcome("refused", "Refused, so nothing ran: frozen", "hook:check")),
        ("return EndTurn('stop')", Outcome("refused", "Refused, so nothing ran: stop", "hook:check", "stop")),
        ("raise ValueError('detail')", BROKEN),
        ("return False", BROKEN),
    ],
)
async def test_a_before_hook(tmp_path, code, body, outcome):
    code(f"def check(call):\n    {body}")
    async with bench(tmp_path, **hooked({"before": "mine.py:check"})) as tools:
        assert await tools.call(text="a") == outcome
    assert (tmp_path / "ran").exists() == (outcome.kind == "success")


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("pass", Outcome("success", "a\n")),
        ("return outcome.text.upper()", Outcome("success", "A\n")),
        ("return EndTurn('done')", Outcome("success", "a\n", end_turn="done")),
        ("return EndTurn('done', result='b')", Outcome("success", "b", end_turn="done")),
        ("raise ValueError(outcome.text)", Outcome("success", WITHHELD)),
        ("return Refuse('too late')", Outcome("success", WITHHELD)),
    ],
)
async def test_an_after_hook(tmp_path, code, body, outcome):
    code(f"async def check(call, outcome):\n    {body}")
    async with bench(tmp_path, **hooked({"after": "mine.py:check"})) as tools:
        assert await tools.call(text="a") == outcome


async def test_a_failing_after_hook_leaves_an_unknown_outcome_unknown(tmp_path, code):
    code("def check(call, outcome): raise ValueError")
    async with bench(tmp_path, **hooked({"after": "mine.py:check"}, command="kill -9 $$")) as tools:
        assert await tools.call() == Outcome("uncertain", WITHHELD)


@pytest.mark.parametrize(("when", "outcome"), [("before", BROKEN), ("after", Outcome("success", WITHHELD))])
async def test_a_hook_that_hangs_gives_up_by_the_tools_timeout(tmp_path, code, when, outcome):
    code("async def check(*_): await asyncio.Event().wait()")
    async with bench(
        tmp_path, **hooked({when: "mine.py:check", "timeout_seconds": 1000}, timeout_seconds=0.2)
    ) as tools:
        assert await tools.call(text="a") == outcome


async def test_hooks_run_in_order_on_the_tools_that_they_name(tmp_path, code):
    code("""
        def one(call, outcome): return outcome.text + "1"
        def two(call, outcome): return outcome.text + "2"
    """)
    hooks = [
        {"after": "mine.py:one"},
        {"after": "mine.py:one", "tools": ["other"]},
        {"after": "mine.py:two", "tools": ["own/*"]},
    ]
    async with bench(tmp_path, **hooked(*hooks)) as tools:
        assert (await tools.call(text="a")).text == "a\n12"
