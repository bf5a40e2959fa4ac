"""`inquest demo` as a person runs it: in a terminal, in a pipe, and in the browser."""

import os
import pty
import re
import select
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
import yaml
from rich.text import Text

from app.demo.loopback import free_port
from tests.support.api import Api
from tests.support.provider import Call
from tests.support.service import INQUEST, scratch_environment


class Screen:
    def __init__(self, process, terminal):
        self.process, self._terminal, self._shown = process, terminal, b""

    @property
    def text(self):
        return Text.from_ansi(self._shown.decode(errors="replace").replace("\r", "")).plain

    def wait_for(self, pattern):
        deadline = time.monotonic() + 180
        while not (found := re.search(pattern, self.text)):
            assert time.monotonic() < deadline and self._read(), f"never saw {pattern!r} in:\n{self.text}"
        return found

    def type(self, line):
        os.write(self._terminal, f"{line}\n".encode())

    def exit_code(self):
        while self._read():
            pass
        return self.process.wait(60)

    def _read(self):
        """False once the other side has closed."""
        if not select.select([self._terminal], [], [], 1)[0]:
            return True
        chunk = b""
        with suppress(OSError):
            chunk = os.read(self._terminal, 1 << 16)
        self._shown += chunk
        return bool(chunk)


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "tmp").mkdir()
    # The demo must use neither the operator's database nor their proxy, so their absence must not matter.
    absent = {
        "INQUEST_DATABASE_URL": f"postgresql:///none?host={tmp_path}",
        "HTTP_PROXY": f"http://127.0.0.1:{free_port()}",
    }
    yield scratch_environment(tmp_path, TMPDIR=tmp_path / "tmp", TERM="xterm", INQUEST_API_KEY="of-another", **absent)
    assert not list((tmp_path / "tmp").iterdir())
    assert not (tmp_path / "data").exists()


@contextmanager
def in_terminal(environment, *flags):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([INQUEST, "demo", *flags], env=environment, start_new_session=True, **streams) as process:
        os.close(theirs)
        try:
            yield Screen(process, ours)
        finally:
            process.terminate()
            os.close(ours)


def in_pipe(environment, *flags):
    return subprocess.run([INQUEST, "demo", *flags], env=environment, input="y\n", capture_output=True, text=True)


def assert_rolled_back(text):
    assert "The shop has recovered." in text
    assert re.search(r'shop_rollback +\{"version": "2.3.1"\} +write +succeeded +1 ', text), text


def assert_left_broken(text):
    assert "The shop is still broken." in text
    assert re.search(r'shop_rollback +\{"version": "2.3.1"\} +write +denied +0 ', text), text


@pytest.mark.parametrize(("answer", "check"), [("y", assert_rolled_back), ("n", assert_left_broken)])
def test_the_answer_at_the_prompt_decides(environment, answer, check):
    with in_terminal(environment) as screen:
        screen.wait_for(r"Run it\? \[y/n\]")
        screen.type("")
        screen.wait_for(r"(?s)Run it\? .*Run it\? ")
        screen.type(answer)
        assert screen.exit_code() == 0, screen.text
    assert "scripted model, not an LLM" in screen.text
    assert "KeyError('eur')" in screen.text
    assert "-release 2.4.0: Charge in" in screen.text
    assert "Can be undone" in screen.text
    check(screen.text)


def test_without_a_terminal_it_denies(environment):
    done = in_pipe(environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert "there is no terminal to ask" in done.stdout
    assert_left_broken(done.stdout)


def test_yes_approves_what_a_configured_model_proposes(environment, provider, monkeypatch, tmp_path):
    script = provider.script(Call("shop_rollback", {"version": "2.3.1"}), "I rolled it back.")
    monkeypatch.setattr(provider, "unscripted", script)
    config = {"models": {"mine": provider.model()}, "toolsets": {"shell": {"enabled": True}}}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(config))
    done = in_pipe(environment, "--yes", "--config", tmp_path / "mine.yaml")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Model: mine" in done.stdout
    assert "not an LLM" not in done.stdout
    assert "shell" not in [tool["function"]["name"] for tool in script.requests[0]["tools"]]
    assert_rolled_back(done.stdout)


def test_web_waits_for_the_console_and_stays_until_ctrl_c(environment):
    with in_terminal(environment, "--web") as screen:
        url, turn_id = screen.wait_for(r"Waiting for a decision: (http://\S+)/#/turns/(\S+)\n").groups()
        with Api(url) as api:
            assert api.get("/").headers["content-type"].startswith("text/html")
            answer = api.decide(api.turn(turn_id)).last("ai_answer_end")
            assert "Recovered" in answer["sections"]["Outcome"]
            screen.wait_for("until you press Ctrl-C")
            follow_up = api.ask("And now?", conversation_id=answer["conversation_id"])
            assert "I am a script" in follow_up.text
        os.killpg(screen.process.pid, signal.SIGINT)
        assert screen.exit_code() == 0
    assert_rolled_back(screen.text)


def test_ctrl_c_at_the_prompt_ends_it_quietly(environment):
    with in_terminal(environment) as screen:
        screen.wait_for(r"Run it\? ")
        os.killpg(screen.process.pid, signal.SIGINT)
        assert screen.exit_code() == 130
    assert "Traceback" not in screen.text


def test_a_bad_config_is_named(environment, tmp_path):
    (tmp_path / "bad.yaml").write_text("models: {main: {modle: x}}")
    done = in_pipe(environment, "--config", tmp_path / "bad.yaml")
    assert done.returncode != 0
    assert "bad.yaml" in done.stderr
    assert "Traceback" not in done.stderr
