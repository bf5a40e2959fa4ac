"""Gives a built-in toolset the name that the config has for it."""

from collections.abc import Sequence
from dataclasses import replace

from app.domain.json_types import Json
from app.tools.catalogue import INSTANCE, with_instances
from app.tools.tool import Call, Destination, Outcome, Plan, Planned, Preview, Probed, Tool, Toolset


class Instance:
    """One configured copy of a built-in toolset. If it is one of several, its tools take `instance`."""

    def __init__(self, name: str, inner: Toolset, *, is_one_of_several: bool) -> None:
        self.name = name
        self.instructions = inner.instructions
        self.unavailable = inner.unavailable
        self._inner = inner
        self._is_one_of_several = is_one_of_several
        self._inner_tools = {tool.name: tool for tool in inner.tools()}
        self._tools = [self._own(tool) for tool in inner.tools()]

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def probe(self) -> str | None:
        return await self._inner.probe() if isinstance(self._inner, Probed) else None

    async def cautions(self) -> list[str]:
        return await self._inner.cautions() if isinstance(self._inner, Probed) else []

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        preview = await self._inner.preview(self._inner_tools[tool.name], _without_instance(arguments))
        if not self._is_one_of_several:
            return preview
        return replace(preview, description=f"[{self.name}] {preview.description}")

    async def plan(self, call: Call) -> Plan | Destination | Planned | None:
        plan = await self._inner.plan(self._inner_call(call))
        if self._is_one_of_several and isinstance(plan, Plan) and (inverse := plan.inverse):
            return replace(plan, inverse=replace(inverse, arguments={INSTANCE: self.name, **inverse.arguments}))
        return plan

    async def call(self, call: Call) -> Outcome:
        return await self._inner.call(self._inner_call(call))

    def _own(self, tool: Tool) -> Tool:
        if not self._is_one_of_several:
            return replace(tool, toolset=self.name)
        return replace(with_instances(tool, [self.name]), toolset=self.name, instance_of=tool.toolset)

    def _inner_call(self, call: Call) -> Call:
        return replace(call, tool=self._inner_tools[call.tool.name], arguments=_without_instance(call.arguments))


def _without_instance(arguments: Json) -> Json:
    return {name: value for name, value in arguments.items() if name != INSTANCE}
