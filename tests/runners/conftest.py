from contextlib import ExitStack

import pytest

from tests.support.runner import RunnerProcess, runner_key

PEOPLE = {"ann": {}, "dba": {"groups": ["dba"]}, "outsider": {"tenant": "other"}}


@pytest.fixture(scope="session")
def auth():
    people = [{"name": name, "key": name * 8, "roles": ["admin"], **more} for name, more in PEOPLE.items()]
    return {"keys": [*people, runner_key("edge"), runner_key("other-edge")]}


@pytest.fixture
def start_runner(tmp_path, start_process):
    with ExitStack() as stack:

        def start(url, name, config, env=None):
            home = tmp_path / f"runner-{len(list(tmp_path.glob('runner-*')))}"
            return stack.enter_context(RunnerProcess(home, url, name, config, env, start_process))

        yield start
