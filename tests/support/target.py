"""A service for tools to call. It records every request, and can keep one waiting."""

import asyncio
import uuid
from collections.abc import Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

from app.demo.loopback import serve_in_thread
from tests.support.provider import Call
from tests.support.waiting import eventually

TARGET_TOKEN = "target-token-5b0e7c19d4a3"


@dataclass
class Received:
    method: str
    path: str
    arguments: dict
    headers: Mapping[str, str]


@dataclass
class Probe:
    """How the target answers the calls that carry this `key`, and what it has seen of them."""

    key: str
    body: str | bytes
    status: int = 200
    hold: bool = False
    # Closes the connection in place of an answer.
    drop: bool = False
    requests: list[Received] = field(default_factory=list)

    @property
    def count(self):
        return len(self.requests)

    def call(self, tool, **arguments):
        """A step for a script."""
        return Call(tool, {"key": self.key, **arguments})

    def wait_until_called(self, times=1):
        eventually(lambda: self.count >= times)

    def release(self):
        self.hold = False


class Target:
    url: str

    def __init__(self):
        self.requests = []
        self._probes = {}

    def probe(self, body=None, **behaviour):
        key = f"key-{uuid.uuid4().hex[:12]}"
        self._probes[key] = Probe(key, f"answer for {key}" if body is None else body, **behaviour)
        return self._probes[key]

    def tool(self, name, effect, **overrides):
        """A tool for the config, with the arguments `key` and, optionally, `note`."""
        return {
            "name": name,
            "description": f"Calls {name} on the target",
            "effect": effect,
            "parameters": {"key": {"type": "string"}, "note": {"type": "string", "required": False}},
            "http": {
                "method": "GET" if effect == "read" else "POST",
                "url": f"{self.url}/{name}",
                "headers": {"Authorization": "Bearer {{ env.TARGET_TOKEN }}"},
            },
            **overrides,
        }

    def toolset(self):
        tools = [
            self.tool("read", "read"),
            self.tool("write", "write"),
            self.tool("idempotent_write", "write", idempotent=True),
            self.tool("impatient_read", "read", timeout_seconds=1),
            self.tool("impatient_write", "write", timeout_seconds=1),
        ]
        return {"description": "The service under investigation", "tools": tools}

    async def answer(self, request):
        arguments = {**request.query, **(await request.json() if request.body_exists else {})}
        received = Received(request.method, request.raw_path, arguments, request.headers)
        probe = self._probes.get(str(arguments.get("key"))) or Probe("", "ok")
        self.requests.append(received)
        probe.requests.append(received)
        while probe.hold:
            await asyncio.sleep(0.02)
        if probe.drop and request.transport:
            request.transport.abort()
        body = probe.body.encode() if isinstance(probe.body, str) else probe.body
        return web.Response(status=probe.status, body=body, content_type="text/plain", charset="utf-8")


@contextmanager
def running_target():
    target = Target()
    app = web.Application(client_max_size=64 << 20)
    app.router.add_route("*", "/{path:.*}", target.answer)
    with serve_in_thread(app) as target.url:
        yield target
