"""Records what is posted to it, as a webhook's receiver or an OTLP collector would."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import web

from app.demo.loopback import serve_in_thread


class Post(NamedTuple):
    headers: Mapping[str, str]
    body: bytes

    def json(self):
        return json.loads(self.body)


class Receiver:
    url: str

    def __init__(self):
        self.posts = defaultdict(list)
        # What the next posts to a path get instead of 200: a status, a status with headers, or "hang".
        self.answers = defaultdict(list)

    async def answer(self, request):
        self.posts[request.path].append(Post(request.headers, await request.read()))
        answer = self.answers[request.path].pop(0) if self.answers[request.path] else 200
        if answer == "hang":
            await asyncio.Event().wait()
        status, headers = answer if isinstance(answer, tuple) else (answer, None)
        return web.Response(status=status, headers=headers)


@contextmanager
def running_receiver():
    receiver = Receiver()
    app = web.Application(client_max_size=16 << 20)
    app.router.add_route("*", "/{path:.*}", receiver.answer)
    with serve_in_thread(app) as receiver.url:
        yield receiver
