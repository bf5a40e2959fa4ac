"""`run_code`: the model's Python, run by Monty, an interpreter that has no network, files or processes to give."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from app.config.builtin import CodeConfig
from app.domain.json_types import Json
from app.tools.tool import Call, NoTexts, Outcome, Preview, Tool, Toolset
from app.toolsets.builtin.code.sandbox import run_in_sandbox
from app.toolsets.builtin.operations import guidance, object_schema, text

_CODE_CHARS = 50_000
_PROBE_SECONDS = 30
# The sandbox gives up first, so that the model learns which line was slow, and what had been printed.
_SHARE_OF_TIMEOUT = 0.8

_DESCRIPTION = """\
Run Python to count, join or filter what is too large to read. The result is what it prints. Each run starts afresh.
read(id) gives the whole text of a file or an earlier result of this conversation, by its file id or tool_call_id. \
save(name, text) makes a file for the user.
This is a subset of Python. It has json, re, csv, math, statistics, datetime, collections, itertools, functools, \
bisect, decimal, base64 and hashlib. It lacks open(), the network, packages such as pandas or yaml, the modules io, \
string, operator, heapq and urllib, yield, del, exception classes of your own, and functions as the replacement in \
re.sub. Give csv a list of lines. Limits: {seconds:g} s and {megabytes} MB."""
_GUIDANCE = "Use run_code for exact counts and sums, and for results or files that are too large to read."


class CodeToolset:
    """A toolset of one read, which runs each call in processes of its own."""

    name = "code"

    def __init__(self, config: CodeConfig, unavailable: str | None) -> None:
        self.instructions = guidance(_GUIDANCE, config)
        self.unavailable = unavailable
        self._config = config
        self._seconds = config.timeout_seconds * _SHARE_OF_TIMEOUT
        self._running = asyncio.Semaphore(config.max_running)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._tool = Tool(
            name="run_code",
            toolset=self.name,
            description=_DESCRIPTION.format(seconds=self._seconds, megabytes=config.max_memory_mb),
            input_schema=object_schema({"code": text("The program", minLength=1, maxLength=_CODE_CHARS)}, "code"),
            effect="read",
            timeout_seconds=config.timeout_seconds,
            tags=config.tags,
        )

    def tools(self) -> Sequence[Tool]:
        return () if self.unavailable else (self._tool,)

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        lines = arguments["code"].strip().splitlines()
        summary = f"Run {len(lines)} {'line' if len(lines) == 1 else 'lines'} of Python"
        return Preview(arguments["code"], "read", summary=summary)

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        # A tenant may take half of the places, so that its loops cannot keep the others waiting.
        share = self._shares.setdefault(call.tenant, asyncio.Semaphore(max(self._config.max_running // 2, 1)))
        async with share, self._running:
            return await run_in_sandbox(call.arguments["code"], call.texts, self._seconds, self._config.max_memory_mb)


@asynccontextmanager
async def open_toolset(config: CodeConfig) -> AsyncIterator[Toolset]:
    yield CodeToolset(config, await _why_unavailable(config))


async def _why_unavailable(config: CodeConfig) -> str | None:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            outcome = await run_in_sandbox("pass", NoTexts(), _PROBE_SECONDS, config.max_memory_mb)
    except TimeoutError:
        return f"The sandbox did not start within {_PROBE_SECONDS} seconds."
    return None if outcome.kind == "success" else f"The sandbox cannot start: {outcome.text}"
