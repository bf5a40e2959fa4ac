"""What the loopback providers share. Each plays one investigation: a read and a write, and then an answer."""

import json
import re
from collections import defaultdict

from aiohttp import web

ANSWER = "The write went through."
THOUGHT = "First look, then change."
_KEY = re.compile(r"key-[0-9a-f]{12}")


class Refusal(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Refusal(reason)


def sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Wire:
    """A question names the target's key, by which its requests are also filed."""

    path: str
    content_type = "text/event-stream"
    too_long: str

    def __init__(self):
        self.requests = defaultdict(list)
        self.refusals = []
        # What a key's next requests get: a status, "too_long", or a stream that is "cut" or merely "ends" early.
        self.failures = defaultdict(list)

    def frames(self, request, body, key):
        """The reply's frames, of which the last two are needed to end it. Raises Refusal."""
        raise NotImplementedError

    def error(self, status, message):
        return {"error": {"code": status, "message": message}}

    async def answer(self, request):
        text = await request.text()
        body, key = json.loads(text), _KEY.search(text)[0]
        self.requests[key].append(body)
        failure = self.failures[key].pop(0) if self.failures[key] else None
        if failure == "too_long":
            return web.json_response(self.error(400, self.too_long), status=400)
        if isinstance(failure, int):
            headers = {"Retry-After": "3600"} if failure == 429 else {}
            return web.json_response(self.error(failure, "A scripted failure"), status=failure, headers=headers)
        try:
            frames = self.frames(request, body, key)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return web.json_response(self.error(400, str(refusal)), status=400)
        response = web.StreamResponse(headers={"Content-Type": self.content_type})
        await response.prepare(request)
        for frame in frames[:-2] if failure else frames:
            await response.write(frame.encode())
        if failure == "cut":
            request.transport.close()
        return response
