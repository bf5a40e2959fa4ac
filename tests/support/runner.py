"""Real `inquest runner` processes."""

import yaml

from tests.support.fork_server import start_afresh
from tests.support.service import INQUEST, Service


def runner_key(name, tenant="default"):
    """An entry for the service's `auth.keys`."""
    return {"name": name, "key": f"key-of-the-runner-{name}", "roles": ["runner"], "tenant": tenant}


class RunnerProcess(Service):
    """It is frozen, stopped, killed and reloaded as a replica is. Use it in a `with` block."""

    def __init__(self, home, url, name, config, env=None, start_process=start_afresh):
        home.mkdir(parents=True, exist_ok=True)
        env = {"INQUEST_API_KEY": runner_key(name)["key"], **(env or {})}
        super().__init__(home, config, None, env=env, start_process=start_process)
        self.api.close()
        self.url, self._logged_before = url, 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def spawn(self):
        (self.home / "inquest.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        command = [INQUEST, "runner", "--url", self.url, "--config", "inquest.yaml", *self.flags]
        self._logged_before = len(self.log) if self._log.exists() else 0
        self.process = self._start_process(command, self.env, self.home, self._log)
        return self

    def is_ready(self):
        assert self.process.poll() is None, f"the runner exited with {self.process.returncode}:\n{self.log[-4000:]}"
        return "Offering" in self.log[self._logged_before :]
