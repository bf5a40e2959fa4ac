import json
import subprocess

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


def test_the_list_needs_no_model(capsys):
    assert main(["eval", "--list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [each.name for each in INCIDENTS]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "No incident matches 'nothing'"),
        (["--model", "third"], "'third' is not one of first, second"),
        (["--max-steps", "0"], "must be positive"),
        (["--time-limit", "nan"], "must be positive"),
    ],
)
def test_a_bad_argument_is_named(config, capsys, arguments, cause):
    assert main(["eval", "--config", str(config), *arguments]) == 1
    assert cause in capsys.readouterr().err
