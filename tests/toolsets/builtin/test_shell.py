import pytest
import yaml

from app.tools.tool import InvalidArguments
from tests.support.builtin import EXAMPLES, builtin
from tests.support.provider import Call


@pytest.fixture
async def shell(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/app.log").write_text("b\na\n")
    keys = {"working_directory": tmp_path, "readable_paths": [tmp_path / "logs"], "env": {"REGION": "north"}}
    async with builtin("shell", **keys) as tools:
        yield tools


async def test_a_read_is_previewed_as_typed_and_runs(shell):
    preview = await shell.preview("shell", command="cd logs && sort *.log | head -1")
    assert (preview.description, preview.effect) == ("cd logs && sort *.log | head -1", "read")
    assert await shell.text("shell", command=preview.description) == "a\n"


async def test_an_approved_write_has_all_of_bash_and_a_minimal_environment(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", "kept")
    command = 'for n in {1..2}; do echo "$n $REGION [$SERVICE_KEY]"; done > made'
    assert "a loop" in (await shell.preview("shell", command=command)).effect_reason
    await shell.text("shell", command=command)
    assert (tmp_path / "made").read_text() == "1 north []\n2 north []\n"


async def test_a_read_that_has_become_a_write_does_not_run(shell, tmp_path):
    assert (await shell.preview("shell", command="cat logs/new")).effect == "read"
    (tmp_path / "private").write_text("CLASSIFIED")
    (tmp_path / "logs/new").symlink_to("../private")
    outcome = await shell.call_as("read", "shell", command="cat logs/new")
    assert outcome.kind == "failure" and "no longer a read" in outcome.text


async def test_exit_codes_and_signals(shell):
    assert "No such file" in await shell.failure("shell", command="cat logs/missing")
    assert (await shell.call("shell", command="kill -9 $$")).kind == "uncertain"


@pytest.mark.parametrize("command", ["grep z logs/app.log", "cd logs && cat app.log | grep z && echo found"])
async def test_grep_without_a_match_is_no_error(shell, command):
    assert await shell.text("shell", command=command) == "Nothing found: grep matched no line."


async def test_grep_hides_no_other_failure(shell):
    for command in ("grep z logs/missing", "cat logs/missing && grep z logs/app.log"):
        assert "No such file" in await shell.failure("shell", command=command)
    assert "No such file" in await shell.text("shell", command="cat logs/missing | grep z")


async def test_an_empty_command_is_refused(shell):
    with pytest.raises(InvalidArguments):
        await shell.preview("shell", command=" \n")


async def test_a_missing_working_directory_makes_it_unavailable(tmp_path):
    async with builtin("shell", working_directory=tmp_path / "gone") as tools:
        assert "is not a folder" in tools.toolset.unavailable and not tools.by_name


def test_the_example_runs_reads_and_holds_writes_for_approval(launch, provider):
    service = launch(**yaml.safe_load((EXAMPLES / "shell.yaml").read_text()))
    commands = ["echo seen | tr a-z A-Z", "echo reboot", "touch made"]
    script = provider.script([Call("shell", {"command": command}) for command in commands], "Done.")

    pause = service.api.pause(script.ask)
    (waiting,) = pause["pending_approvals"]
    assert waiting["description"] == "touch made" and "touch is not known" in waiting["reason"]
    assert not (service.home / "made").exists()

    service.api.decide(pause, True)
    attempts = service.api.attempts(pause["turn_id"])
    assert [attempt["status"] for attempt in attempts] == ["succeeded", "rejected", "succeeded"]
    assert attempts[0]["result"] == "SEEN\n" and (service.home / "made").exists()
