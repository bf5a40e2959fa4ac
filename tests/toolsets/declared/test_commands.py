import asyncio
import os
import signal
import sys

import psutil
import pytest
import uvloop

from app.redaction.capping import JOURNAL_CHARS
from app.tools.tool import InvalidArguments, Outcome
from app.toolsets.process import run_process
from tests.support.toolsets import bench, own
from tests.support.waiting import eventually


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("command", "effect", "outcome"),
    [
        ("echo out; echo err > /dev/stderr", "read", Outcome("success", "out\nerr\n")),
        ("echo", "read", Outcome("success", "")),
        ("cat", "read", Outcome("success", "")),
        ("echo broken >&2; exit 3", "write", Outcome("failure", "Exit code 3\nbroken")),
        ("kill -9 $$", "write", Outcome("uncertain", "Killed by signal 9")),
        ("kill -9 $$", "read", Outcome("failure", "Killed by signal 9")),
        ("printf 'a\\xffb'", "read", Outcome("success", "a\ufffdb")),
        ("#!/bin/sh -e\nfalse\necho not reached", "read", Outcome("failure", "Exit code 1")),
        (
            "#!/no/such/program\n",
            "write",
            Outcome("failure", "Exit code 127\n/no/such/program could not be started: No such file or directory"),
        ),
    ],
)
async def test_how_a_command_ends(tmp_path, command, effect, outcome):
    async with bench(tmp_path, **own({"script": command, "effect": effect})) as tools:
        assert await tools.call() == outcome


def test_a_child_gets_real_pipes_under_uvloop():
    finished = uvloop.run(
        run_process(["bash", "-c", "echo a > /dev/stdout; echo b > /dev/stderr"], separate_errors=True)
    )
    assert (finished.code, finished.output, finished.errors) == (0, "a\n", "b\n")


async def test_a_child_gets_only_the_variables_that_are_named(tmp_path, monkeypatch):
    for name in ("NAMED", "BRACED", "REQUIRED", "INQUEST_DATABASE_URL", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, name.lower())
    tool = {"command": ": $NAMED ${BRACED:-}; env", "env": {"OWN": 1}}
    async with bench(tmp_path, **own(tool, env={"SHARED": "yes"}, prerequisites=[{"env": ["REQUIRED"]}])) as tools:
        lines = (await tools.call()).text.splitlines()
    assert {"NAMED=named", "BRACED=braced", "REQUIRED=required", "OWN=1", "SHARED=yes"} <= set(lines)
    assert not [line for line in lines if line.startswith(("INQUEST_DATABASE_URL", "OPENAI_API_KEY"))]


async def test_an_argument_cannot_ask_for_a_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not for the model")
    async with bench(tmp_path, **own({"command": "echo {{ text }}; env"})) as tools:
        text = (await tools.call(text="$PRIVATE {{ env.PRIVATE }}")).text
    assert text.startswith("$PRIVATE {{ env.PRIVATE }}\n") and "not for the model" not in text


async def test_a_variables_value_is_data_and_a_secret_one_is_hidden_in_the_preview(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "it's {{ 7*7 }} $(touch made)")
    monkeypatch.setenv("REGION", "eu 1")
    async with bench(tmp_path, **own({"command": "echo {{ env.API_TOKEN }} {{ env.REGION }} {{ name }}"})) as tools:
        assert (await tools.preview(name="a;b")).description == "echo '[REDACTED]' 'eu 1' 'a;b'"
        assert (await tools.call(name="a;b")).text == "it's {{ 7*7 }} $(touch made) eu 1 a;b\n"


async def test_a_prerequisites_variable_is_expanded_in_single_quotes_as_in_holmes(tmp_path, monkeypatch):
    monkeypatch.setenv("WIKI_KEY", "k'1")
    tool = {"command": "echo 'Key: $WIKI_KEY ${WIKI_KEY}/{{ page }} $HOME'"}
    async with bench(tmp_path, **own(tool, prerequisites=[{"env": ["WIKI_KEY"]}])) as tools:
        assert (await tools.call(page="$WIKI_KEY")).text == "Key: k'1 k'1/$WIKI_KEY $HOME\n"


async def test_a_script_in_another_language_reads_its_arguments_from_the_environment(tmp_path):
    script = f"#!{sys.executable}\nimport os\nprint(os.environ['ARG_text'], os.environ['ARG_n'], os.getcwd())"
    tool = {"script": script, "parameters": {"text": {}, "n": {"type": "integer", "default": 5}}}
    async with bench(tmp_path, **own(tool)) as tools:
        assert (await tools.preview(text="a b")).description.startswith("ARG_n=5\nARG_text='a b'\n#!")
        assert (await tools.call(text="'); exit(1)")).text == f"'); exit(1) 5 {tmp_path}\n"


async def test_cancelling_kills_the_whole_group(tmp_path):
    command = "trap '' TERM; sleep 300 & echo $$ $! > pids.tmp; mv pids.tmp pids; wait"
    async with bench(tmp_path, **own({"command": command})) as tools:
        running = asyncio.create_task(tools.call())
        await asyncio.to_thread(eventually, (tmp_path / "pids").exists)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    eventually(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split()))


async def test_cancelling_at_any_early_moment_leaves_no_child_and_no_descriptor():
    await run_process(["true"])
    me = psutil.Process()
    children = set(me.children())
    pipes = lambda: sum("pipe:" in os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd"))  # noqa: E731
    before = pipes()
    for ticks in range(1, 8):
        running = asyncio.create_task(run_process(["sleep", "300"]))
        for _ in range(ticks):
            await asyncio.sleep(0)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
    assert set(me.children()) <= children and pipes() <= before


async def test_a_daemon_that_a_command_starts_neither_blocks_it_nor_dies(tmp_path):
    async with bench(tmp_path, **own({"command": "sleep 300 & echo $!"})) as tools:
        pid = int((await tools.call()).text)
    assert not is_gone(pid)
    os.kill(pid, signal.SIGKILL)


async def test_long_output_keeps_its_head_and_tail(tmp_path):
    async with bench(
        tmp_path, **own({"command": "echo first; head -c 20M /dev/zero | tr '\\0' x; echo last"})
    ) as tools:
        text = (await tools.call()).text
    assert text.startswith("first\n") and text.endswith("xlast\n") and "bytes omitted" in text
    assert len(text) <= JOURNAL_CHARS


async def test_an_unusable_argument_is_refused_before_approval(tmp_path):
    async with bench(tmp_path, **own({"command": "echo $(( {{ n }} * 2 ))"})) as tools:
        with pytest.raises(InvalidArguments, match="n is used in arithmetic"):
            await tools.preview(n="x")


async def test_a_summary_never_hides_the_command_from_an_approver(tmp_path):
    tool = {"command": "echo {{ name }}", "user_description": "Greet\n{{ name }}"}
    tools = [
        tool | {"name": "reads", "effect": "read"},
        tool | {"name": "writes"},
        tool | {"name": "gated", "effect": "read"},
    ]
    async with bench(tmp_path, **own(*tools, approval_required_tools=["gat*"])) as opened:
        reads, writes, gated = [await opened.preview(name, name="a b") for name in ("reads", "writes", "gated")]
    assert (reads.summary, reads.ask_reason, writes.summary) == ("Greet a b", None, None)
    assert reads.description == writes.description == gated.description == "Greet a b\necho 'a b'"
    assert gated.effect == "read" and "approval_required_tools" in gated.ask_reason


@pytest.mark.parametrize(
    ("prerequisite", "reason"),
    [
        ({"env": ["NOT_SET_ANYWHERE"]}, "The environment variable NOT_SET_ANYWHERE is not set."),
        (
            {"command": "echo $MY_TOKEN; false"},
            "The prerequisite `echo $MY_TOKEN; false` failed with exit code 1: [REDACTED]",
        ),
        ({"command": "echo v1", "expected_output": "v2"}, "The prerequisite `echo v1` did not print `v2`."),
        ({"command": "sleep 300", "timeout_seconds": 0.1}, "The prerequisite `sleep 300` did not end within 0.1 s."),
    ],
)
async def test_a_failed_prerequisite_disables_one_toolset(tmp_path, monkeypatch, prerequisite, reason):
    monkeypatch.setenv("MY_TOKEN", "hidden-value")
    sections = own({"command": "true"}, prerequisites=[prerequisite])
    met = [{"command": "echo v2", "expected_output": "v2"}]
    sections["toolsets"]["other"] = {"prerequisites": met, "tools": [{"name": "fine", "command": "true"}]}
    async with bench(tmp_path, **sections) as tools:
        assert [toolset.unavailable for toolset in tools.toolsets.values()] == [reason, None]
        assert list(tools.tools) == ["fine"]


async def test_of_alternative_toolsets_the_first_that_is_available_wins(tmp_path):
    toolsets = {
        name: {"prerequisites": [{"command": check}], "tools": [{"name": "tool", "command": f"echo {name}"}]}
        for name, check in (("a", "false"), ("b", "true"), ("c", ":"))
    }
    async with bench(tmp_path, toolsets=toolsets) as tools:
        assert (await tools.call()).text == "b\n"
        assert tools.toolsets["c"].unavailable == "The toolset b already offers tool."


async def test_a_fingerprint_follows_what_a_call_does_but_not_secrets_or_the_replica(tmp_path, monkeypatch):
    async def fingerprint(command="echo $CLUSTER $API_TOKEN $HOME", folder="a", **env):
        for name, value in ({"CLUSTER": "staging", "API_TOKEN": "first-token", "HOME": "/a"} | env).items():
            monkeypatch.setenv(name, value)
        (tmp_path / folder).mkdir(exist_ok=True)
        async with bench(tmp_path / folder, **own({"command": command})) as tools:
            return tools.tools["tool"].fingerprint

    original = await fingerprint()
    assert original == await fingerprint(API_TOKEN="second-token", HOME="/b", folder="b")
    assert original != await fingerprint(CLUSTER="production")
    assert original != await fingerprint("echo $CLUSTER $API_TOKEN $HOME now")
