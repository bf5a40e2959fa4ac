"""Starts the systems under test. Each has a Postgres cluster to itself, with its durability settings untouched."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.meters import cpu_seconds
from benchmarks.stage import Entry
from benchmarks.wires import WIRES
from tests.support.postgres import TcpPostgres, sql
from tests.support.service import Service

# `direct` is whichever of Inquest's own transports speaks the wire format.
TITLES = {"relay": "Bare relay", "langgraph": "LangGraph", "direct": "Inquest, direct", "litellm": "Inquest, litellm"}
_PEERS = {"relay": "benchmarks.peers.relay", "langgraph": "benchmarks.peers.langgraph_agent"}


class Module(Service):
    """A module of this package that serves on the port given as its argument."""

    def __init__(self, home, module, database=None, **env):
        super().__init__(home, None, database, env={"PYTHONPATH": Path(__file__).parents[1], **env})
        self._module = module

    def spawn(self):
        with self._log.open("ab") as log:
            command = [sys.executable, "-m", self._module, str(self.port)]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, start_new_session=True)
        return self


@dataclass
class System:
    name: str
    service: Service
    postmaster: psutil.Process | None

    @property
    def process(self):
        return psutil.Process(self.service.process.pid)

    def cpu(self):
        """Seconds so far, of the server and of Postgres."""
        return cpu_seconds(self.process), cpu_seconds(self.postmaster) if self.postmaster else 0

    def sql(self, query, *arguments):
        return sql(self.service.database, query, *arguments)

    def restart(self):
        """Gives the seconds from the new process's start to its first 200 on /readyz."""
        self.service.stop()
        began = time.monotonic()
        self.service.start()
        return time.monotonic() - began


class Bench(ExitStack):
    """The stage, and every system started beside it. Leaving the `with` block ends them all."""

    def __enter__(self):
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="inquest-bench-"))
        self._stage = Module(self._new_home(), "benchmarks.stage")
        return super().__enter__()

    def start(self, name="direct", wire="chat"):
        if self._stage.process is None:
            self._run(self._stage)
        database = postmaster = None
        if name != "relay":
            database = self.enter_context(TcpPostgres()).new_database()
            ((pid,),) = sql(database, "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
            postmaster = psutil.Process(pid).parent()
        if name in _PEERS:
            env = {"STAGE_URL": self._stage.url, "DATABASE_URL": database, "WIRE": wire}
            service = Module(self._new_home(), _PEERS[name], database, **env)
        else:
            service = Service(self._new_home(), self._config(name, WIRES[wire]), database)
        return System(name, self._run(service), postmaster)

    def take_ledger(self):
        """What the stage has seen since the last call: an entry per key, and the most model streams open at once."""
        ledger = self._stage.api.post("/ledger").json()
        return {key: Entry(**entry) for key, entry in ledger["entries"].items()}, ledger["most_streams"]

    def _new_home(self):
        return Path(tempfile.mkdtemp(dir=self._folder))

    def _run(self, service):
        self.callback(service.api.close)
        self.callback(service.spawn().kill)
        return service.wait_until_ready()

    def _config(self, name, wire):
        url = self._stage.url

        def tool(name, description, numbers, effect="read", **action):
            parameters = {"key": {"type": "string"}} | {number: {"type": "integer"} for number in numbers}
            return {"name": name, "description": description, "effect": effect, "parameters": parameters, **action}

        printer = "yes {{ key }} | head -c {{ size }}"
        tools = [
            tool("read", "Read a part of the log", ["part", "size"], http={"method": "GET", "url": f"{url}/read"}),
            tool("write", "Restart the service", [], "write", http={"method": "POST", "url": f"{url}/write"}),
            tool("download", "Fetch the whole log", ["size"], http={"method": "GET", "url": f"{url}/flood"}),
            tool("print", "Print the whole log", ["size"], command=printer),
        ]
        model = {
            "model": wire.model,
            "api_base": url + wire.base,
            "api_key": "benchmark-key",
            "transport": "litellm" if name == "litellm" else None,
        }
        return {
            "models": {"main": {**model, "context_window": 1_000_000, "max_output_tokens": 4_000}},
            "toolsets": {"stage": {"description": "The service under investigation", "tools": tools}},
        }
