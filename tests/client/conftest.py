import io
import os
import pty
import subprocess
from contextlib import contextmanager, suppress

import pytest

from app.cli.main import main
from app.client import Inquest
from tests.support.bad_network import bad_network
from tests.support.service import INQUEST, scratch_environment
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def _no_server_of_the_developer(monkeypatch):
    monkeypatch.delenv("INQUEST_URL", raising=False)
    monkeypatch.delenv("INQUEST_API_KEY", raising=False)


@pytest.fixture
def network(service):
    with bad_network(service) as relay:
        yield relay


@pytest.fixture
async def inquest(network):
    async with Inquest(network.url) as client:
        yield client


@pytest.fixture
def run(service, monkeypatch, capsys):
    monkeypatch.setenv("INQUEST_URL", service.url)

    def run_command(*arguments, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(list(arguments)), *capsys.readouterr()

    return run_command


class Session:
    def __init__(self, process, terminal):
        self.process, self._terminal, self._unread, self.screen = process, terminal, 0, ""
        os.set_blocking(terminal, False)

    def _read(self):
        with suppress(OSError):
            self.screen += os.read(self._terminal, 1 << 16).decode(errors="replace")
        return self.screen

    def expect(self, text):
        eventually(lambda: text in self._read()[self._unread :])
        self._unread = self.screen.index(text, self._unread) + len(text)

    def type(self, line):
        os.write(self._terminal, f"{line}\n".encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.type(line)

    def exit_code(self):
        eventually(lambda: self._read() and self.process.poll() is not None)
        return self.process.returncode


@pytest.fixture
def at_terminal(service, tmp_path):
    @contextmanager
    def start(*arguments):
        ours, theirs = pty.openpty()
        env = scratch_environment(tmp_path, INQUEST_URL=service.url, TERM="xterm", COLUMNS=120)
        with subprocess.Popen([INQUEST, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
            try:
                yield Session(process, ours)
            finally:
                process.kill()
                os.close(ours)
                os.close(theirs)

    return start
