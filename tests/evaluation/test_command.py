import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from app.cli.main import main
from app.evaluation.incidents import INCIDENTS
from tests.evaluation.solutions import SOLUTIONS
from tests.support.provider import Script
from tests.support.service import INQUEST, scratch_environment


@pytest.fixture
def config(tmp_path, provider):
    path = tmp_path / "inquest.yaml"
    path.write_text(yaml.safe_dump({"models": {"first": provider.model(), "second": provider.model(model="openai/b")}}))
    return path


def test_a_run_prints_and_saves_its_scores_and_leaves_the_users_data_alone(config, provider, tmp_path, monkeypatch):
    solution = SOLUTIONS["bad-release"]
    monkeypatch.setattr(provider, "unscripted", Script([solution.remedy, solution.cause]))
    env = scratch_environment(tmp_path, PATH=tmp_path, INQUEST_DATABASE_URL=f"postgresql:///none?host={tmp_path}")
    command = [INQUEST, "eval", "bad-*", "dead-worker", "--config", config, "--model", "second", "--json", "out.json"]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    _, scored, skipped, _, summary = done.stdout.splitlines()
    assert scored.split()[:5] == ["bad-release", "yes", "yes", "2", "1"] and "not run: not installed" in skipped
    assert summary.startswith("second: 1 of 2 incidents ran. Root cause 1/1, remedy 1/1, 2.0 steps")
    saved = json.loads((tmp_path / "out.json").read_text())
    assert saved["model"] == "openai/b" and [result["status"] for result in saved["results"]] == ["ran", "not_run"]
    assert saved["results"][0]["score"]["answer"] == solution.cause and not (tmp_path / "data").exists()


def test_repeats_are_staged_afresh_and_one_that_varies_is_named(config, provider, tmp_path, monkeypatch):
    solution = SOLUTIONS["bad-release"]
    replies = iter([solution.remedy, solution.cause, solution.cause])
    monkeypatch.setattr(provider, "unscripted", Script([], respond=lambda _: next(replies)))
    command = [INQUEST, "eval", "bad-release", "--config", config, "--repeat", "2"]
    done = subprocess.run(command, env=scratch_environment(tmp_path), capture_output=True, text=True, check=True)
    _, first, second, _, summary, varied = done.stdout.splitlines()
    assert (first.split()[1:3], second.split()[1:3]) == (["yes", "yes"], ["yes", "no"])
    assert "2 of 2 runs" in summary and varied == "bad-release varied: root cause 2/2, remedy 1/2."


def test_a_person_can_stand_in_for_the_model_and_the_tokens_are_then_estimates(tmp_path):
    def stand_in(*words):
        command = [sys.executable, Path(__file__).parents[1] / "real_model/stand_in.py", tmp_path / "run", *words]
        return subprocess.run(command, env=scratch_environment(tmp_path), capture_output=True, text=True).stdout

    first = stand_in("start", "bad-*")
    second = stand_in("call", "shop_logs", '{"level": "error"}', "shop_rollback", '{"version": "2.3.1"}')
    last = stand_in("answer", SOLUTIONS["bad-release"].cause)
    assert "shop_rollback" in first and "Customers get HTTP 500" in first and "bad-release" not in first + second
    assert "KeyError" in second and "Customers get" not in second and "has ended" in last
    _, scored, *_, note = (tmp_path / "run/output.txt").read_text().splitlines()
    assert re.search(r"^bad-release +yes +yes +2 +2 +~[\d,]+ ", scored) and note.startswith("~ marks an estimate")


def test_the_list_needs_no_model(capsys):
    assert main(["eval", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [each.name for each in INCIDENTS]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "No incident matches 'nothing'"),
        (["--model", "third"], "'third' is not one of first, second"),
        (["--max-steps", "0"], "must be positive"),
        (["--repeat", "0"], "must be positive"),
        (["--time-limit", "nan"], "must be positive"),
    ],
)
def test_a_bad_argument_is_named(config, capsys, arguments, cause):
    assert main(["eval", "--config", str(config), *arguments]) == 1
    assert cause in capsys.readouterr().err
