"""Scratch servers: started on loopback, waited for, and always stopped."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from app.domain.errors import StartupError

_PATIENCE_SECONDS = 300
_POLL_SECONDS = 0.05


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="inquest-eval-") as name:
        yield Path(name).resolve()


def holds_within(seconds: float, condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def wait_until(condition: Callable[[], object], what: str) -> None:
    if not holds_within(_PATIENCE_SECONDS, condition):
        raise StartupError(f"Waited {_PATIENCE_SECONDS} s in vain for {what}")


def answers(client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False


@contextmanager
def running_program(
    command: Sequence[str], folder: Path, is_ready: Callable[[], object]
) -> Iterator[subprocess.Popen[bytes]]:
    """Gets none of the user's environment, which could point it at real systems."""
    name = Path(command[0]).name
    log = folder / f"{name}.out"
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder)}
    with log.open("ab") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        wait_until(lambda: process.poll() is not None or is_ready(), f"{name} to start")
        if process.returncode is not None:
            raise StartupError(f"{name} did not start:\n{log.read_text(errors='replace')[-2000:]}")
        yield process
    finally:
        # Its data is thrown away, so there is nothing to shut down in order.
        process.kill()
        process.wait()
