"""The locks and the container files agree with the code."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from app.config.loading import load_config
from app.domain.errors import StartupError
from tests.support.programs import require_program
from tests.support.service import scratch_environment

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
WANTED = {"runtime": PYPROJECT["project"]["dependencies"], **PYPROJECT["dependency-groups"]}


@pytest.mark.parametrize("group", WANTED)
def test_the_lock_satisfies_pyproject_and_names_no_index(group):
    text = (ROOT / "locks" / f"{group}.txt").read_text()
    pins = [Requirement(line.removesuffix("\\")) for line in text.splitlines() if not line.startswith(" ")]
    for wanted in map(Requirement, WANTED[group]):
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"{wanted}: run `make lock`"
    assert "://" not in text


def test_the_container_does_not_start_without_a_key(monkeypatch):
    monkeypatch.setenv("INQUEST_MODEL", "openai/gpt-5")
    monkeypatch.setenv("OPENAI_API_KEY", "provider-key-0123")
    monkeypatch.delenv("INQUEST_API_KEY", raising=False)
    with pytest.raises(StartupError, match="INQUEST_API_KEY"):
        load_config(ROOT / "docker/inquest.yaml")
    monkeypatch.setenv("INQUEST_API_KEY", "0123456789abcdef" * 3)
    assert not load_config(ROOT / "docker/inquest.yaml").auth.keyless


def test_the_compose_file_needs_a_key_and_publishes_on_loopback_only(tmp_path):
    def resolve(**variables):
        command = [require_program("docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
        env = scratch_environment(tmp_path, POSTGRES_PASSWORD="p@ss/word", **variables)
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    assert "INQUEST_API_KEY is missing" in resolve().stderr
    services = json.loads(resolve(INQUEST_API_KEY="key").stdout)["services"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"]
