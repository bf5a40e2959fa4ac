"""A toolset made from a fixed table of operations."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from app.config.builtin import BuiltinConfig
from app.domain.json_types import Json
from app.domain.records import Effect
from app.tools.tool import Call, InvalidArguments, Outcome, Plan, Preview, Tool

_PROBE_SECONDS = 20


@dataclass(frozen=True)
class Prepared:
    """A read that is ready to run. One value serves the preview and the call, so that what is shown is what runs."""

    description: str
    run: Callable[[], Awaitable[Outcome]]


@dataclass(frozen=True)
class PreparedWrite:
    """A write that is ready to be planned, and then to run as its plan says."""

    description: str
    plan: Callable[[], Awaitable[Plan]]
    run: Callable[[Plan], Awaitable[Outcome]]


@dataclass(frozen=True)
class Operation:
    """One tool of a built-in toolset."""

    name: str
    description: str
    schema: Json
    # Does no I/O. May raise `InvalidArguments`.
    prepare: Callable[[Json], Prepared | PreparedWrite]
    effect: Effect = "read"


class Operations:
    """A built-in toolset, whose tools are named after it and each of its operations."""

    def __init__(
        self,
        name: str,
        config: BuiltinConfig,
        operations: Iterable[Operation],
        *,
        instructions: str,
        definition: str,
        unavailable: str | None = None,
        probe: Prepared | None = None,
        cautions: Callable[[], Awaitable[list[str]]] | None = None,
    ) -> None:
        self.name = name
        self.instructions = guidance(instructions, config)
        self.unavailable = unavailable
        self._probe, self._cautions = probe, cautions
        self._operations = {f"{name}_{operation.name}": operation for operation in operations}
        self._tools = tuple(
            Tool(
                name=tool_name,
                toolset=name,
                description=operation.description,
                input_schema=operation.schema,
                effect=operation.effect,
                timeout_seconds=config.timeout_seconds,
                tags=config.tags,
                definition=definition,
            )
            for tool_name, operation in self._operations.items()
        )

    def tools(self) -> Sequence[Tool]:
        return () if self.unavailable else self._tools

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        return Preview(self._prepare(tool, arguments).description, tool.effect)

    async def plan(self, call: Call) -> Plan | None:
        prepared = self._prepare(call.tool, call.arguments)
        return await prepared.plan() if isinstance(prepared, PreparedWrite) else None

    async def call(self, call: Call) -> Outcome:
        prepared = self._prepare(call.tool, call.arguments)
        if isinstance(prepared, Prepared):
            return await prepared.run()
        assert call.plan, "a built-in write runs only as planned"
        return await prepared.run(call.plan)

    async def probe(self) -> str | None:
        if self._probe is None:
            return None
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                outcome = await self._probe.run()
        except TimeoutError:
            return f"no answer within {_PROBE_SECONDS} seconds"
        return None if outcome.kind == "success" else outcome.text

    async def cautions(self) -> list[str]:
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                return await self._cautions() if self._cautions else []
        except TimeoutError:
            return [f"its rights could not be checked within {_PROBE_SECONDS} seconds"]

    def _prepare(self, tool: Tool, arguments: Json) -> Prepared | PreparedWrite:
        # Models send "" for what they mean to leave out.
        given = {key: _whole(value) for key, value in arguments.items() if value != ""}
        for key in tool.input_schema["required"]:
            if key not in given:
                raise InvalidArguments(f"{key} is empty")
        return self._operations[tool.name].prepare(given)


def _whole(value: object) -> object:
    """JSON Schema counts 3.0 as an integer, and a command line does not."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def guidance(own: str, config: BuiltinConfig) -> str:
    return f"{own}\n{config.llm_instructions}".strip()


def missing_program(program: str, env: Mapping[str, str]) -> str | None:
    return None if shutil.which(program, path=env.get("PATH")) else f"{program} is not installed, or not on PATH"


def object_schema(properties: Json, *required: str) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text(description: str, **constraints: object) -> Json:
    return {"type": "string", "description": description, **constraints}


def integer(description: str, minimum: int, maximum: int) -> Json:
    return {"type": "integer", "description": description, "minimum": minimum, "maximum": maximum}


def boolean(description: str) -> Json:
    return {"type": "boolean", "description": description}
