"""The scripted model and the tools' target, in a process whose CPU is not counted.

The first word of a question picks the script, and the second is the key under which the ledger counts its work.
"""

import asyncio
import random
import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import orjson
import uvloop
from aiohttp import web

from benchmarks.wires import WIRES

READ_BYTES = 4096
_random = random.Random(0)
_WORDS = "checkout errors rose after the release because its pool of connections was too small for peak load"
TOKENS = [f" {_random.choice(_WORDS.split())}" for _ in range(200)]
ANSWER = "".join(TOKENS)
REMARK = ANSWER[:200]
_LOG = "".join(
    f"2025-03-01T10:{n // 60:02}:{n % 60:02}Z INFO request={_random.getrandbits(48):012x} path=/checkout status=200"
    f" duration_ms={_random.randrange(900)}\n"
    for n in range(12_000)
).encode()


@dataclass
class Entry:
    steps: int = 0
    reads: int = 0
    writes: int = 0
    # The monotonic clock is the same in every process of a machine.
    written_at: float = 0
    request_bytes: int = 0
    messages: int = 0
    flooded_bytes: int = 0


def _calls(key, tool, *arguments):
    return [(f"call_{key}_{tool}_{index}", tool, {"key": key, **given}) for index, given in enumerate(arguments)]


def _next_step(script, key, rest, results):
    """The step's tokens and its calls."""
    if script == "chat" or (script == "flood" and results):
        return [REMARK], []
    if script == "flood":
        return [], _calls(key, rest[0], {"size": int(rest[1])})
    size = READ_BYTES if script != "small" else 200
    thinking = TOKENS if script == "slow" else []
    if not results:
        return thinking, _calls(key, "read", *({"part": part, "size": size} for part in range(3)))
    if min(map(len, results[:3])) < size - 1:
        raise web.HTTPBadRequest(text=f"A read did not reach the model whole: {min(results[:3], key=len)}")
    return (thinking, _calls(key, "write", {})) if len(results) == 3 else (TOKENS, [])


@cache
def _text_event(wire, token):
    return wire.text(token)


class Stage:
    def __init__(self):
        self._ledger = defaultdict(Entry)
        self._streams = self._most_streams = 0

    async def complete(self, wire, request):
        body = await request.read()
        question, results, messages = wire.read(orjson.loads(body))
        script, key, *rest = question.split()
        entry = self._ledger[key]
        entry.steps, entry.request_bytes, entry.messages = entry.steps + 1, len(body), messages
        text, calls = _next_step(script, key, rest, results)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        self._streams += 1
        self._most_streams = max(self._most_streams, self._streams)
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(wire.opening(bool(text)))
            began, pace = time.monotonic(), float(rest[0]) / len(text) if script == "slow" else 0
            for count, token in enumerate(text, start=1):
                if pace and (early := began + count * pace - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                await response.write(_text_event(wire, token))
            await response.write_eof(b"".join(wire.ending("".join(text), calls)))
        self._streams -= 1
        return response

    async def read(self, request):
        self._ledger[request.query["key"]].reads += 1
        start = _random.randrange(len(_LOG) - READ_BYTES)
        return web.Response(body=_LOG[start : start + int(request.query["size"])], content_type="text/plain")

    async def write(self, request):
        entry = self._ledger[(await request.json())["key"]]
        entry.writes, entry.written_at = entry.writes + 1, time.monotonic()
        return web.Response(text="restarted")

    async def flood(self, request):
        entry, size = self._ledger[request.query["key"]], int(request.query["size"])
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        with suppress(ConnectionError):
            await response.prepare(request)
            while piece := _LOG[: size - entry.flooded_bytes]:
                await response.write(piece)
                entry.flooded_bytes += len(piece)
        return response

    async def take_ledger(self, _):
        body = orjson.dumps({"entries": self._ledger, "most_streams": self._most_streams})
        self._ledger.clear()
        self._most_streams = 0
        return web.Response(body=body)

    async def ready(self, _):
        return web.Response()


if __name__ == "__main__":
    stage, app = Stage(), web.Application(client_max_size=256 << 20)
    for wire in WIRES.values():
        app.router.add_post(wire.route, partial(stage.complete, wire))
    app.router.add_get("/read", stage.read)
    app.router.add_post("/write", stage.write)
    app.router.add_get("/flood", stage.flood)
    app.router.add_post("/ledger", stage.take_ledger)
    app.router.add_get("/readyz", stage.ready)
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), backlog=4096, access_log=None, loop=uvloop.new_event_loop()
    )
