"""Runs code through `program.py`, and answers what it asks for. The service handles one small frame at a time."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace

from app.artifacts.output import WholeOutput
from app.artifacts.spool import Spool
from app.domain.files import MAX_FILE_BYTES, MOST_FILES, TOO_LARGE, File
from app.tools.tool import Outcome, Texts, Unreadable
from app.toolsets.builtin.code import program
from app.toolsets.process import minimal_environment

# Where Python's packages and the interpreter's binary are, if not in the usual places.
_INHERITED = ("PYTHONPATH", "MONTY_BIN")
_CRASHED = "The sandbox stopped unexpectedly."


class _Session:
    """One run's side of the exchange that `program` describes."""

    def __init__(self, incoming: asyncio.StreamReader, outgoing: asyncio.StreamWriter, texts: Texts) -> None:
        self._incoming, self._outgoing, self._texts = incoming, outgoing, texts
        self._output, self._printed = WholeOutput(), 0
        self._files: dict[str, File] = {}
        self._saving, self._saved = Spool(), 0

    async def run(self, code: str) -> Outcome:
        try:
            await self._send(program.DONE, code)
            error = await self._serve()
        except (asyncio.IncompleteReadError, ConnectionError):
            error = _CRASHED
        printed = self._output.text()
        if error is not None:
            return self._output.completing(Outcome("failure", "\n".join(filter(None, [printed.rstrip(), error]))))
        outcome = self._output.completing(Outcome("success", printed))
        return replace(outcome, files=(*outcome.files, *self._files.values()))

    async def _serve(self) -> str | None:
        """Gives the error, if the run ends in one."""
        while True:
            kind, size = program.HEADER.unpack(await self._incoming.readexactly(program.HEADER.size))
            payload = await self._incoming.readexactly(size)
            match kind:
                case program.PRINT:
                    self._output.feed(payload)
                    if (printed := self._printed + size) > MAX_FILE_BYTES:
                        return f"The code was stopped, as its output is {TOO_LARGE}."
                    self._printed = printed
                case program.READ:
                    await self._read(payload.decode())
                case program.TEXT:
                    if (saved := self._saved + size) > MAX_FILE_BYTES:
                        return f"The code was stopped, as its files together are {TOO_LARGE}."
                    self._saved = saved
                    self._saving.append(payload)
                case program.SAVE:
                    self._files[payload.decode()], self._saving = File(payload.decode(), self._saving), Spool()
                    if len(self._files) > MOST_FILES:
                        return f"The code was stopped, as it saves more than {MOST_FILES} files."
                case program.DONE:
                    return None
                case _:
                    return payload.decode()

    async def _read(self, id: str) -> None:
        try:
            async for piece in (await self._texts.open(id)).pieces(0):
                await self._send(program.TEXT, piece)
        except Unreadable as error:
            await self._send(program.ERROR, str(error))
        else:
            await self._send(program.DONE, "")

    async def _send(self, kind: bytes, text: str) -> None:
        payload = text.encode(errors="replace")
        self._outgoing.write(program.HEADER.pack(kind, len(payload)) + payload)
        await self._outgoing.drain()


async def run_in_sandbox(code: str, texts: Texts, seconds: float, megabytes: int) -> Outcome:
    """Cancelling it kills the program and the interpreter."""
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(
            *(sys.executable, "-P", program.__file__, str(seconds), str(megabytes * 10**6)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            # None of the service's secrets.
            env=minimal_environment() | {name: os.environ[name] for name in _INHERITED if name in os.environ},
            start_new_session=True,
        )
    )
    try:
        process = await asyncio.shield(starting)
        assert process.stdin and process.stdout
        return await _Session(process.stdout, process.stdin, texts).run(code)
    except OSError as error:
        return Outcome("failure", f"The sandbox failed: {error.strerror}")
    finally:
        await asyncio.shield(_end(starting))


async def _end(starting: "asyncio.Future[asyncio.subprocess.Process]") -> None:
    with suppress(OSError):
        process = await starting
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        assert process.stdin and process.stdout
        process.stdin.close()
        # A pipe that still holds output would keep the process from counting as ended.
        await process.stdout.read()
        await process.wait()
