"""A scripted OpenAI-compatible provider that refuses what real ones refuse."""

import asyncio
import json
import re
import threading
import uuid
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from app.demo.loopback import serve_in_thread
from tests.support.histories import request_faults, text_of

_TAG = re.compile(r"script-[0-9a-f]{16}")


@dataclass
class Call:
    """A tool call. `arguments` given as a string are sent as they are, valid or not."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:16]}")

    def wire(self):
        text = self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": text}}


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    reasoning: str = ""
    finish_reason: str | None = None
    # Sent in place of the deltas that the fields above would give.
    deltas: list[dict] | None = None
    seconds_per_delta: float = 0
    # What the first requests get instead: an HTTP status, or "cut" for a stream that breaks after its first delta.
    failures: list[int | str] = field(default_factory=list)
    failure_text: str = "A scripted failure"
    retry_after: str = "0"
    # The stream stalls after its first delta until this is set.
    gate: threading.Event | None = None
    usage: dict | None = None

    def as_deltas(self):
        if self.deltas is not None:
            return self.deltas
        deltas = [{"reasoning_content": self.reasoning}] if self.reasoning else []
        deltas += [{"content": word} for word in re.findall(r"\s*\S+|\s+", self.text)]
        for index, call in enumerate(self.calls):
            whole = call.wire()
            text = whole["function"]["arguments"]
            pieces = [{**whole, "function": {"name": call.name, "arguments": ""}}]
            pieces += [{"function": {"arguments": half}} for half in (text[: len(text) // 2], text[len(text) // 2 :])]
            deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
        return deltas


def _as_reply(step):
    if isinstance(step, str):
        return Reply(step)
    if isinstance(step, Call):
        return Reply(calls=[step])
    return Reply(calls=step) if isinstance(step, list) else step


@dataclass
class Script:
    """One conversation's replies. The provider finds it by `ask`, which must appear somewhere in the request.

    A request gets the step after as many as its history has assistant messages, so a repeated request gets the same
    one. Past the last step the reply is "Done."
    """

    steps: list
    respond: Callable[[dict], object] | None = None
    max_request_chars: int | None = None
    ask: str = field(default_factory=lambda: f"script-{uuid.uuid4().hex[:16]}")
    requests: list[dict] = field(default_factory=list)
    headers: list = field(default_factory=list)

    def results(self):
        """The texts of the tool results in the latest request."""
        return [text_of(message) for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def reply_to(self, request):
        if self.respond:
            return _as_reply(self.respond(request))
        position = sum(message["role"] == "assistant" for message in request["messages"])
        return _as_reply(self.steps[position] if position < len(self.steps) else "Done.")


class Provider:
    url: str

    def __init__(self):
        self.refusals = []
        # Answers the requests that name no script.
        self.unscripted = Script([])
        self._scripts = {}

    def script(self, *steps, **options):
        """Each step is a text, a Call, a list of Calls or a Reply. Or `respond(request)` gives one."""
        script = Script(list(steps), **options)
        self._scripts[script.ask] = script
        return script

    def model(self, **overrides):
        """An entry for the config's `models`."""
        limits = {"context_window": 128_000, "max_output_tokens": 4_000}
        return {"model": "openai/scripted", "api_base": self.url, "api_key": "provider-key-0123", **limits, **overrides}

    async def complete(self, request):
        text = await request.text()
        body = json.loads(text)
        script = next((self._scripts[tag] for tag in _TAG.findall(text) if tag in self._scripts), self.unscripted)
        if faults := list(request_faults(body)):
            self.refusals += faults
            return _error(400, "; ".join(faults))
        if script.max_request_chars and len(text) > script.max_request_chars:
            return _error(400, "This model's maximum context length was exceeded", code="context_length_exceeded")
        script.requests.append(body)
        script.headers.append(request.headers)
        reply = script.reply_to(body)
        failure = reply.failures.pop(0) if reply.failures else None
        if isinstance(failure, int):
            return _error(failure, reply.failure_text, headers={"Retry-After": reply.retry_after})
        usage = reply.usage or {"prompt_tokens": len(text) // 4, "completion_tokens": len(reply.as_deltas())}
        usage = {"total_tokens": usage["prompt_tokens"] + usage["completion_tokens"], **usage}
        envelope = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 0, "model": body["model"]}
        ending = {"index": 0, "finish_reason": reply.finish_reason or ("tool_calls" if reply.calls else "stop")}
        if not body.get("stream"):
            message = {"role": "assistant", "content": reply.text, "tool_calls": [c.wire() for c in reply.calls]}
            choices = [{**ending, "message": message}]
            return web.json_response({**envelope, "object": "chat.completion", "choices": choices, "usage": usage})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(**members):
            chunk = {**envelope, "object": "chat.completion.chunk", **members}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        with suppress(ConnectionError):
            await response.prepare(request)
            await send(choices=[{"index": 0, "delta": {"role": "assistant"}}])
            for delta in reply.as_deltas():
                await send(choices=[{"index": 0, "delta": delta}])
                while reply.gate and not reply.gate.is_set():
                    await asyncio.sleep(0.02)
                if failure == "cut":
                    if request.transport:
                        request.transport.close()
                    return response
                if reply.seconds_per_delta:
                    await asyncio.sleep(reply.seconds_per_delta)
            await send(choices=[{**ending, "delta": {}}])
            await send(choices=[], usage=usage)
            await response.write(b"data: [DONE]\n\n")
        return response


def _error(status, message, code=None, headers=None):
    return web.json_response({"error": {"message": message, "code": code}}, status=status, headers=headers)


@contextmanager
def running_provider():
    provider = Provider()
    app = web.Application(client_max_size=256 << 20)
    app.router.add_post("/v1/chat/completions", provider.complete)
    with serve_in_thread(app) as url:
        provider.url = f"{url}/v1"
        yield provider
