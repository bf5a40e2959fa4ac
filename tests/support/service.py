"""Real `inquest serve` processes."""

import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import yaml

from app.demo.loopback import free_port
from tests.support.api import Api
from tests.support.fork_server import start_afresh
from tests.support.target import TARGET_TOKEN
from tests.support.waiting import eventually

INQUEST = str(Path(sys.executable).with_name("inquest"))
EMBEDDED = "embedded"


def scratch_environment(home, **variables):
    """An environment without the developer's keys, kubeconfig or data folder. None leaves a variable out."""
    basics = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": home, "INQUEST_DATA_DIR": home / "data"}
    return {name: str(value) for name, value in {**basics, **variables}.items() if value is not None}


class Service:
    """One replica, in a process group of its own. It keeps its port when it is started again."""

    def __init__(self, home, config, database, flags=(), env=None, start_process=start_afresh):
        self.home, self.config, self.database, self.flags = home, config, database, flags
        self._start_process = start_process
        url = None if database == EMBEDDED else database
        variables = {"INQUEST_DATABASE_URL": url, "TARGET_TOKEN": TARGET_TOKEN, **(env or {})}
        self.env = scratch_environment(home, **variables)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.url)
        self.process = None
        self._log = home / "service.log"

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def as_key(self, key):
        return Api(self.url, key)

    def spawn(self):
        """Starts the process with the current `config` (None for no file), and does not wait for it."""
        command = [INQUEST, "serve", "--port", str(self.port), *self.flags]
        if self.config is not None:
            (self.home / "inquest.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
            command += ["--config", str(self.home / "inquest.yaml")]
        self.process = self._start_process(command, self.env, self.home, self._log)
        return self

    def reload(self, **sections):
        """Replaces sections of the config, sends SIGHUP, and gives what was logged up to the verdict."""
        self.config, logged = {**self.config, **sections}, len(self.log)
        staged = self.home / "staged.yaml"
        staged.write_text(yaml.safe_dump(self.config, sort_keys=False))
        staged.replace(self.home / "inquest.yaml")
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: "eloaded" in self.log[logged:])
        return self.log[logged:]

    def is_ready(self):
        assert self.process.poll() is None, f"the service exited with {self.process.returncode}:\n{self.log[-4000:]}"
        with suppress(httpx.TransportError):
            return self.api.get("/readyz").status_code == 200
        return False

    def wait_until_ready(self):
        eventually(self.is_ready, 180)
        return self

    def start(self):
        return self.spawn().wait_until_ready()

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def freeze(self):
        self.signal_group(signal.SIGSTOP)

    def thaw(self):
        self.signal_group(signal.SIGCONT)

    def kill(self):
        if self.process.returncode is None:
            self.signal_group(signal.SIGKILL)
            self.process.wait()

    def stop(self, seconds=90):
        """SIGTERM. Gives the exit code."""
        self.process.terminate()
        return self.process.wait(seconds)


class Launcher:
    """Starts services, and ends them all when its `with` block does."""

    def __init__(self, folder, postgres, provider, target, start_process=start_afresh):
        self._start_process = start_process
        self._folder, self._postgres, self._provider, self._target = folder, postgres, provider, target
        self.services = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            service.kill()
            service.api.close()
        # An embedded Postgres follows its killed service, and needs its folder until then.
        eventually(lambda: not any(self._folder.glob("*/data/postgres/runtime")))

    def default_config(self):
        small = self._provider.model(context_window=16_000, max_output_tokens=1_000)
        return {
            "models": {"main": self._provider.model(), "small": small},
            "toolsets": {"target": self._target.toolset()},
        }

    def __call__(self, database=None, *, flags=(), env=None, files=None, wait=True, **sections):
        """A service on `database`: a URL, EMBEDDED, or by default a new one.

        `sections` replace those of the default config, and `files` (name to text) are put beside it.
        """
        home = Path(tempfile.mkdtemp(prefix="service-", dir=self._folder))
        for name, text in (files or {}).items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        config = {**self.default_config(), **sections}
        service = Service(home, config, database or self._postgres.new_database(), flags, env, self._start_process)
        self.services.append(service.spawn())
        return service.wait_until_ready() if wait else service
