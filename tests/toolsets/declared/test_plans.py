import pytest

from app.domain.errors import StartupError
from app.tools.tool import Inverse, PlanFailed
from tests.support.toolsets import bench, own

PRINTS = {"command": 'cat state; echo "warning at $RANDOM" >&2'}


async def test_an_http_plan_is_a_read_with_only_its_own_arguments(tmp_path, target, monkeypatch):
    monkeypatch.setenv("PLANNER", "planner-5b0e7c19")
    probe = target.probe("debug")
    tool = {
        "parameters": {"key": {}, "level": {}},
        "http": {"method": "POST", "url": target.url.replace("//", "//me:word@") + "/level?via=tool"},
        "plan": {"http": {"url": target.url + "/level?key={{ key }}", "headers": {"X-Who": "{{ env.PLANNER }}"}}},
        "undo": {"tool": "tool", "arguments": {"key": "{{ key }}", "level": "{{ plan }}"}},
    }
    async with bench(tmp_path, **own(tool)) as tools:
        plan = await tools.plan(key=probe.key, level="info")
        assert "planner-5b0e7c19" in tools.config.secrets
        (seen,) = probe.requests
        assert (seen.method, seen.arguments) == ("GET", {"key": probe.key}) and "Idempotency-Key" not in seen.headers
        assert (plan.target, plan.detail) == (f"{target.url}/level", "debug")
        assert plan.inverse == Inverse("tool", {"key": probe.key, "level": "debug"})
        with pytest.raises(PlanFailed, match="HTTP 502 Bad Gateway\nnobody home"):
            await tools.plan(key=target.probe("nobody home", status=502).key, level="info")


async def test_python_and_script_plans_take_what_they_name(tmp_path):
    (tmp_path / "pools.py").write_text(
        "from app.toolsets.extensions import Call\n"
        "def scale(size: int, pool: str = 'orders') -> None: ...\n"
        "def look(pool: str, call: Call) -> dict: return {'size': {'orders': 3}[pool], 'as': call.effect}\n"
    )
    undo = {"tool": "tool", "arguments": {"pool": "{{ pool }}", "size": "{{ plan.size }}"}}
    script = "#!/usr/bin/env python3\nimport os\nprint(os.environ['ARG_pool'], 'ARG_' + 'size' in os.environ)"
    scale = {"python": "pools.py:scale"}
    declared = own(
        scale | {"plan": {"python": "pools.py:look"}, "undo": undo}, scale | {"name": "b", "plan": {"script": script}}
    )
    async with bench(tmp_path, **declared) as tools:
        plan = await tools.plan(size=9)
        assert (plan.detail, plan.inverse.arguments) == ('{"size":3,"as":"read"}', {"pool": "orders", "size": 3})
        scripted = await tools.plan("b", size=9, pool="mail")
        assert (scripted.target, scripted.detail, scripted.inverse) == ("own (pool=mail)", "mail False\n", None)
        with pytest.raises(PlanFailed, match="KeyError"):
            await tools.plan(size=9, pool="mail")


@pytest.mark.parametrize(
    ("command", "cause"), [("echo gone >&2; exit 3", "Exit code 3\ngone"), ("seq 100000", "too long to be kept whole")]
)
async def test_a_plan_that_fails_or_is_cut(tmp_path, command, cause):
    async with bench(tmp_path, **own({"command": "true", "plan": {"command": command}})) as tools:
        with pytest.raises(PlanFailed, match=cause):
            await tools.plan()


async def undoing(folder, output, template, schema):
    (folder / "state").write_bytes(output.encode())
    write = {
        "command": "true",
        "parameters": {"note": {"required": False}},
        "plan": PRINTS,
        "undo": {"tool": "restore", "arguments": {"value": template}},
    }
    restore = {"name": "restore", "command": "true", "input_schema": {"properties": {"value": schema}}}
    async with bench(folder, **own(write, restore, env={"API_TOKEN": "configured-7c19d4a3"})) as tools:
        return await tools.plan()


STRING, INTEGER = {"type": "string"}, {"type": "integer"}


@pytest.mark.parametrize(
    ("output", "template", "schema", "value"),
    [
        ("3", "{{ plan }}", STRING, "3"),
        ("3\n", "{{ plan }}", INTEGER, 3),
        ("debug\r\n", "{{ plan }}", STRING, "debug"),
        ("a\nb\n", "{{ plan }}", STRING, "a\nb\n"),
        ("1.10\n", "v{{ plan }}", STRING, "v1.10"),
        ("1.10\n", "{{ plan }}", {"type": "number"}, 1.1),
        ("true", "{{ plan }}", STRING, "true"),
        ("true", "{{ not plan }}", {}, False),
        ('{"a":  1}', "{{ plan }}", STRING, '{"a":  1}'),
        ('{"a": "7"}', ["{{ plan.a }}", 2], {"items": INTEGER}, [7, 2]),
        ('{"a": null}', "{{ plan.a }}", {}, None),
        ('{"a": [1], "password": "hunter2x"}', {"b": "{{ plan.a }}", "c": "{{ note }}"}, {}, {"b": [1]}),
        ("{{ 1 + 1 }}", "{{ plan }}", STRING, "{{ 1 + 1 }}"),
    ],
)
async def test_an_inverse_fits_its_tool(tmp_path, output, template, schema, value):
    plan = await undoing(tmp_path, output, template, schema)
    assert plan.detail == output and repr(plan.inverse.arguments) == repr({"value": value})


@pytest.mark.parametrize(
    ("output", "template", "schema", "why"),
    [
        ("many", "{{ plan }}", INTEGER, "do not fit"),
        ("null", "{{ plan }}", STRING, "do not fit"),
        ("{}", "{{ plan.level }}", {}, "lacks a value"),
        ("{}", "level={{ plan.level }}", {}, "lacks a value"),
        ("{}", "{{ plan.a.b }}", {}, "needs more"),
        ("configured-7c19d4a3", "{{ plan }}", STRING, "secret"),
        ('{"password": "hunter2x"}', "{{ plan.password }}", STRING, "secret"),
        ("postgres://me:hunter2x@db/shop", "{{ plan }}", STRING, "secret"),
    ],
)
async def test_a_write_whose_inverse_is_in_doubt_is_not_undoable(tmp_path, output, template, schema, why):
    plan = await undoing(tmp_path, output, template, schema)
    assert plan.inverse is None and why in plan.warnings[0]


async def test_an_undo_needs_no_plan_but_the_approver_is_told(tmp_path):
    pause = {"command": "echo {{ queue }}", "undo": {"tool": "resume", "arguments": {"queue": "{{ queue }}"}}}
    async with bench(tmp_path, **own(pause, {"name": "resume", "command": "echo {{ queue }}"})) as tools:
        plan = await tools.plan(queue="mail")
        assert plan.inverse == Inverse("resume", {"queue": "mail"}) and "no plan" in plan.warnings[0]
        assert await tools.plan("resume", queue="mail") is None


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"effect": "read", "plan": PRINTS}, "are for writes"),
        ({"plan": {}}, "exactly one of"),
        ({"plan": {"command": "echo {{ typo }}"}}, "its plan uses typo"),
        ({"plan": {"command": "echo {{ env.NOT_SET_ANYWHERE }}"}}, "NOT_SET_ANYWHERE"),
        ({"undo": {"tool": "look"}}, "not a write of this toolset"),
        ({"undo": {"tool": "tool"}}, "does not give a"),
        ({"undo": {"tool": "tool", "arguments": {"a": "1", "b": "2"}}}, "does not take"),
        ({"undo": {"tool": "tool", "arguments": {"a": "{{ plan }}"}}}, "has no `plan`"),
        ({"undo": {"tool": "tool", "arguments": {"a": "{{ typo }}"}}}, "its undo uses typo"),
        ({"undo": {"tool": "tool", "arguments": {"a": "{{ a"}}}, "not a valid Jinja template"),
    ],
)
async def test_mistakes_are_refused_at_start(tmp_path, keys, cause):
    declared = own({"command": "echo {{ a }}", **keys}, {"name": "look", "effect": "read", "command": "true"})
    with pytest.raises(StartupError, match=cause):
        async with bench(tmp_path, **declared):
            pass


async def test_only_a_plan_changes_a_released_fingerprint(tmp_path):
    async def fingerprint(tool):
        async with bench(tmp_path, **own(tool)) as tools:
            return tools.tools["tool"].fingerprint

    http = {"http": {"method": "POST", "url": "http://127.0.0.1:9000/{{ a }}"}}
    command = {"command": "echo {{ a }}"}
    assert [await fingerprint(http), await fingerprint(command)] == [
        "71cd4d95e17f5b889a80b101de531356",
        "7a1d0bc34dbfbf4142ec67fafaebfc0f",
    ]
    plans = [{}, {"plan": PRINTS}, {"plan": {"command": "true"}}]
    assert len({await fingerprint(command | plan) for plan in plans}) == 3
