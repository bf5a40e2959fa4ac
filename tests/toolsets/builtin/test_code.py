"""`run_code` on the real interpreter."""

import asyncio
import re

import psutil
import pytest

from tests.support.builtin import example
from tests.support.toolsets import bench


@pytest.fixture
async def tools(tmp_path):
    async with bench(tmp_path, toolsets={"code": {"max_memory_mb": 100}}) as opened:
        yield opened


async def test_it_is_off_until_the_config_names_it(tmp_path):
    async with bench(tmp_path) as tools:
        assert "run_code" not in tools.tools


async def test_the_example_runs_code(monkeypatch):
    async with example("code", monkeypatch) as tools:
        assert await tools.text("run_code", code="print(6 * 7)") == "42\n"


async def test_without_its_sandbox_it_is_unavailable(tmp_path, monkeypatch):
    monkeypatch.setenv("MONTY_BIN", str(tmp_path / "missing"))
    async with bench(tmp_path, toolsets={"code": {}}) as tools:
        assert not tools.tools and tools.toolsets["code"].unavailable.startswith("The sandbox cannot start")


async def test_its_description_is_true_of_the_language(tools):
    description = tools.tools["run_code"].description
    has, lacks = re.search(r"It has (.+?)\. .+ the modules (.+?), yield", description).groups()
    code = "".join(
        f"try:\n  import {name}\n  print('{name}')\nexcept ImportError:\n  pass\n"
        for name in re.split(", | and ", f"{has}, {lacks}")
    )
    assert (await tools.call("run_code", code=code)).text.split() == re.split(", | and ", has)


async def test_code_gets_no_file_variable_or_process_and_an_error_says_where(tools, tmp_path):
    (tmp_path / "private").write_text("private text")
    tries = {
        f"print(open('{tmp_path}/private').read())": "PermissionError",
        f"import pathlib\npathlib.Path('{tmp_path}/made').write_text('x')": "PermissionError",
        "import os\nprint(os.environ)": "not supported",
        "import subprocess": "ModuleNotFoundError",
        "x = 'a' * 10**9": "MemoryError",
        "read('call_1')": "FileNotFoundError",
        "save('a', 1)": "TypeError",
        "for n in range(21): save(str(n), '')": "more than 20 files",
        "print('so far')\n1 / 0": r"(?s)^so far\nTraceback.*line 2.*ZeroDivisionError",
        "def (": "SyntaxError",
    }
    for code, error in tries.items():
        outcome = await tools.call("run_code", code=code)
        assert outcome.kind == "failure" and re.search(error, outcome.text) and not outcome.files, (code, outcome)
    assert not (tmp_path / "made").exists()


async def test_an_endless_loop_is_stopped(tmp_path):
    async with bench(tmp_path, toolsets={"code": {"timeout_seconds": 0.5}}) as tools:
        outcome = await tools.call("run_code", code="while True: pass")
    assert outcome.kind == "failure" and "time" in outcome.text


async def test_a_cancel_kills_the_interpreter(tools):
    running = asyncio.create_task(tools.call("run_code", code="while True: print('x' * 1000)"))
    while not (interpreters := [child for child in psutil.Process().children(recursive=True) if _is_monty(child)]):
        await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running])
    while any(map(_is_monty, interpreters)):
        await asyncio.sleep(0.01)
    assert running.cancelled()


def _is_monty(process):
    try:
        return process.name() == "monty" and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
