"""Converts a reply's body in a child process.

Some markup takes the parser minutes. A thread could not be stopped, and would hold the GIL meanwhile.
"""

import asyncio
import os
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import aiohttp

from app.tools.tool import Outcome
from app.toolsets.process import run_process

_SCRIPT = str(Path(__file__).with_name("convert.py"))
_HTML = ("text/html", "application/xhtml+xml")


def is_text(content_type: str) -> bool:
    return content_type.startswith("text/") or content_type.endswith(("json", "xml", "yaml"))


async def page_text(body: bytes, response: aiohttp.ClientResponse) -> Outcome:
    kind = "html" if response.content_type in _HTML else "text"
    with NamedTemporaryFile(prefix="inquest-page-", buffering=0) as file:
        await asyncio.to_thread(file.write, body)
        argv = [sys.executable, "-P", _SCRIPT, file.name, kind, response.charset or "", str(response.url)]
        finished = await run_process(argv, env={"PYTHONPATH": os.getenv("PYTHONPATH", "")}, separate_errors=True)
    if finished.code != 0:
        cause = finished.errors.strip().rpartition("\n")[2] or f"exit code {finished.code}"
        return Outcome("failure", f"The page could not be converted to text: {cause}")
    return Outcome("success", finished.output)
