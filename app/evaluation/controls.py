"""The narrow tools that an incident offers for acting on its scratch systems."""

import asyncio
import inspect
import json
from collections.abc import Callable, Collection, Sequence

from app.domain.json_types import Json
from app.domain.records import Effect
from app.tools.tool import Call, Outcome, Preview, Tool

_TYPES = {str: "string", int: "integer"}


class Refused(Exception):
    """A control declines to act. The message is the tool's result."""


def require_one_of(given: object, known: Collection[object], what: str) -> None:
    if given not in known:
        raise Refused(f"No such {what}. There are: {', '.join(map(str, known))}")


class Controls:
    """A toolset of functions. Each one's name, docstring and parameters are what the model sees."""

    name = "controls"
    instructions = ""
    unavailable = None

    def __init__(self, writes: Sequence[Callable[..., str]], reads: Sequence[Callable[..., str]] = ()) -> None:
        self._functions = {function.__name__: function for function in (*reads, *writes)}
        self._tools = [*(self._tool(read, "read") for read in reads), *(self._tool(write, "write") for write in writes)]

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        return Preview(f"{tool.name} {json.dumps(arguments)}", tool.effect)

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        try:
            return Outcome("success", await asyncio.to_thread(self._functions[call.tool.name], **call.arguments))
        except Refused as refusal:
            return Outcome("failure", str(refusal))

    def _tool(self, function: Callable[..., str], effect: Effect) -> Tool:
        parameters = inspect.signature(function).parameters
        properties = {name: {"type": _TYPES[parameter.annotation]} for name, parameter in parameters.items()}
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        return Tool(function.__name__, self.name, inspect.getdoc(function) or "", schema, effect)
