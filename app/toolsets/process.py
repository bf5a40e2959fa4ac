"""Runs a child process with a minimal environment and capped output, and kills its whole group when cancelled."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from app.domain.records import Effect
from app.redaction.capping import CappedOutput
from app.tools.tool import Outcome

# These say where things are. None is a credential.
_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"),
)
# A daemon that the child left behind may hold its output open for good.
_DRAIN_SECONDS = 1
_READ_BYTES = 256 * 1024


@dataclass(frozen=True)
class Finished:
    # Negative for a signal. 126 and 127, as in a shell, for a program that could not be started.
    code: int
    output: str
    # Standard error, where it was kept apart.
    errors: str = ""

    def outcome(self, effect: Effect) -> Outcome:
        text = "\n".join(filter(None, (self.output, self.errors)))
        if self.code == 0:
            return Outcome("success", text if text.strip() else "")
        if self.code > 0:
            return Outcome("failure", f"Exit code {self.code}\n{text}".rstrip())
        return Outcome(
            "uncertain" if effect == "write" else "failure", f"Killed by signal {-self.code}\n{text}".rstrip()
        )


def minimal_environment() -> dict[str, str]:
    return {"PATH": os.defpath} | {name: os.environ[name] for name in _INHERITED if name in os.environ}


class OutputPipe:
    """A real pipe: uvloop would give the child a socket, on which `> /dev/stderr` fails."""

    def __init__(self, stack: ExitStack, feed: Callable[[bytes], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._read_end, write_end = os.pipe()
        stack.callback(os.close, self._read_end)
        self.write_end = stack.enter_context(open(write_end, "w"))  # noqa: SIM115
        self._feed = feed
        self.ended = asyncio.Event()
        os.set_blocking(self._read_end, False)
        self._loop.add_reader(self._read_end, self._read)
        stack.callback(self._loop.remove_reader, self._read_end)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if chunk := os.read(self._read_end, _READ_BYTES):
                self._feed(chunk)
            else:
                self._loop.remove_reader(self._read_end)
                self.ended.set()


async def run_process(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    separate_errors: bool = False,
    output: CappedOutput | None = None,
    stdin: bytes | None = None,
) -> Finished:
    """`env` adds to the minimal environment. `output` replaces the default cap on standard output."""
    output, errors = output or CappedOutput(), CappedOutput()
    with ExitStack() as stack:
        out = OutputPipe(stack, output.feed)
        err = OutputPipe(stack, errors.feed) if separate_errors else out
        starting = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                *argv,
                stdin=asyncio.subprocess.DEVNULL if stdin is None else _file_of(stdin, stack),
                stdout=out.write_end.fileno(),
                stderr=err.write_end.fileno(),
                env=minimal_environment() | dict(env or {}),
                cwd=cwd,
                start_new_session=True,
            )
        )
        try:
            # Shielded, since a start that is cancelled half-way would kill the child but not its group.
            process = await asyncio.shield(starting)
            out.write_end.close()
            err.write_end.close()
            code = await process.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await out.ended.wait()
                    await err.ended.wait()
        except OSError as error:
            missing_folder = f" in {cwd}" if cwd and not os.path.isdir(cwd) else ""  # noqa: ASYNC240
            cause = f"{argv[0]} could not be started{missing_folder}: {error.strerror}"
            return Finished(127 if isinstance(error, FileNotFoundError) else 126, cause)
        except asyncio.CancelledError:
            await asyncio.shield(_kill_group(starting))
            raise
        return Finished(code, output.text(), errors.text())


def _file_of(content: bytes, stack: ExitStack) -> int:
    """A file with no name, which the child can also open as /dev/stdin."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file.fileno()


async def _kill_group(starting: "asyncio.Future[asyncio.subprocess.Process]") -> None:
    with suppress(OSError):
        process = await starting
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
