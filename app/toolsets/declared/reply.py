"""Turns the reply to an `http` tool into its result: `error_when`, then `filter`, then `reply_headers`."""

import asyncio
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import orjson

from app.config.http import ErrorWhen, HttpConfig
from app.domain.records import Effect
from app.redaction.capping import JOURNAL_CHARS
from app.redaction.hygiene import shorten
from app.tools.tool import NOTHING_FOUND, Outcome
from app.toolsets.process import run_process

_FILTERED_BYTES = 16_000_000
_FILTER_SECONDS = 20
_MOST_FILTERS = 4
_PROGRAM = str(Path(__file__).with_name("filter_program.py"))
_HEADER_CHARS = 1_000
_MISSING = object()


class _NotFiltered(Exception):
    """The filter gave no result. The message says why, and quotes nothing of the reply."""


class ReplyReader:
    """Reads the replies of one tool or plan."""

    def __init__(self, http: HttpConfig, slots: asyncio.Semaphore | None, *, is_plan: bool) -> None:
        self._http, self._is_plan = http, is_plan
        self._filters = slots or asyncio.Semaphore(_MOST_FILTERS)
        # A filter needs the whole reply.
        self.half_bytes = _FILTERED_BYTES // 2 if http.filter else None

    async def result(self, reply: Outcome, headers: Mapping[str, str], effect: Effect) -> Outcome:
        if reply.kind != "success":
            return replace(reply, text=shorten(reply.text, JOURNAL_CHARS))
        if self._http.error_when and _reports_error(self._http.error_when, reply.text):
            return replace(reply, kind="failure")
        try:
            text = await self._filtered(reply.text, self._http.filter) if self._http.filter else reply.text
        except _NotFiltered as error:
            # A write has taken effect, whatever becomes of its reply.
            told = f"The request succeeded, but its reply is withheld, as the tool's filter failed on it: {error}."
            return Outcome("success" if effect == "write" else "failure", told)
        if self._http.filter and text in ("null", "[]") and effect == "read" and not self._is_plan:
            text = f"{NOTHING_FOUND} the tool's filter gives {text} for a reply of {len(reply.text):,} characters."
        present = [name for name in self._http.reply_headers if name in headers]
        notes = [f"[{name}: {shorten(headers[name], _HEADER_CHARS)}]" for name in present]
        return replace(reply, text="\n".join([text.rstrip(), *notes]).lstrip() if notes else text)

    async def _filtered(self, body: str, expression: str) -> str:
        """In a child process: a short expression can take any time and memory, and a thread could not be stopped."""
        if not body or body.isspace():
            return ""
        content = body.encode(errors="replace")
        if len(content) > _FILTERED_BYTES:
            raise _NotFiltered(f"it is over {_FILTERED_BYTES:,} bytes")
        argv, env = [sys.executable, "-P", _PROGRAM, expression], {"PYTHONPATH": os.getenv("PYTHONPATH", "")}
        try:
            async with self._filters, asyncio.timeout(_FILTER_SECONDS):
                finished = await run_process(argv, env=env, stdin=content, separate_errors=True)
        except TimeoutError:
            raise _NotFiltered(f"it did not end within {_FILTER_SECONDS} seconds") from None
        if finished.code:
            raise _NotFiltered(finished.errors.strip().rpartition("\n")[2] or f"exit code {finished.code}")
        return finished.output


def _reports_error(rule: ErrorWhen, body: str) -> bool:
    if len(body) > JOURNAL_CHARS:
        return False
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError:
        return False
    for key in rule.field.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    if "equals" in rule.model_fields_set:
        return bool(value == rule.equals)
    if "not_equals" in rule.model_fields_set:
        return bool(value != rule.not_equals)
    return value is not _MISSING and bool(value)
