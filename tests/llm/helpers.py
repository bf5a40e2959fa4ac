import json
from dataclasses import dataclass, field

from app.config.models import ModelConfig
from app.llm.context.tokens import new_message
from app.llm.model import ModelError, Reply, Request, Usage
from app.llm.profile import resolve
from app.llm.stream.assembler import Assembler
from app.llm.transports.payload import build_payload


def tool(name, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": name, "parameters": schema}}


TOOLS = [tool("read", key={"type": "string"}), tool("write", key={"type": "string"})]


def user(content):
    return new_message({"role": "user", "content": content})


def assistant(*call_ids, content=None, name="read", arguments=None, replay=None):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    calls = [{"id": call_id, "type": "function", "function": function} for call_id in call_ids]
    return new_message({"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {}), replay)


def result(call_id, text="fine"):
    return new_message({"role": "tool", "tool_call_id": call_id, "content": text})


def request_of(*messages, tools=TOOLS, **fields):
    return Request("Investigate.", messages, tools, **fields)


def profile_of(model="openai/scripted", known=None, **config):
    return resolve("main", ModelConfig(model=model, **config), known or {})


def payload_of(request, profile=None, without=()):
    return build_payload(profile or profile_of(), request, set(without))


class Heard(list):
    """A listener."""

    def delta(self, kind, text):
        self.append((kind, text))

    def restart(self):
        self.append("restart")


def assemble(*deltas, finish="stop", usage=None, profile=None, listener=None):
    assembler = Assembler(profile or profile_of(), request_of(user("Why?")), Heard() if listener is None else listener)
    for delta in deltas:
        assembler.feed({"choices": [{"delta": delta}]})
    assembler.feed({"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage})
    return assembler.finish(voids_earlier=False)


@dataclass
class Summariser:
    """A model that answers every request with `summary`, or fails if that is None."""

    context_window: int = 16_000
    max_output_tokens: int = 1_000
    summary: str | None = "The pool is exhausted."
    name: str = "main"
    requests: list = field(default_factory=list)

    async def reply(self, request, listener):
        self.requests.append(request)
        if self.summary is None:
            raise ModelError("provider_error", "down")
        return Reply(self.summary, "", [], Usage(100, 10), self.name)
