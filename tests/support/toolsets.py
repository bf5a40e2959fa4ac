"""Toolsets opened from a real config file, and called as the loop calls them."""

from contextlib import asynccontextmanager
from uuid import uuid4

import yaml

from app.config.loading import load_config
from app.domain.json_schemas import compile_schema, faults
from app.tools.tool import Call
from app.toolsets.registry import open_toolsets

MODELS = {"main": {"model": "openai/scripted"}}


def write_config(folder, **sections):
    path = folder / "inquest.yaml"
    path.write_text(yaml.safe_dump({"models": MODELS, **sections}, sort_keys=False))
    return path


def own(*tools, **keys):
    """The sections of a config with one toolset. A tool's name defaults to `tool`."""
    return {"toolsets": {"own": {"tools": [{"name": "tool", **tool} for tool in tools], **keys}}}


class Bench:
    def __init__(self, config, toolsets):
        self.config = config
        self.toolsets = {toolset.name: toolset for toolset in toolsets}

    @property
    def tools(self):
        return {tool.name: tool for toolset in self.toolsets.values() for tool in toolset.tools()}

    async def preview(self, name="tool", /, **arguments):
        tool = self.tools[name]
        assert not faults(compile_schema(tool.input_schema), arguments)
        return await self.toolsets[tool.toolset].preview(tool, arguments)

    async def call(self, name="tool", /, **arguments):
        await self.preview(name, **arguments)
        return await self.run(self.tools[name], arguments)

    async def plan(self, name="tool", /, **arguments):
        await self.preview(name, **arguments)
        tool = self.tools[name]
        return await self.toolsets[tool.toolset].plan(self._new_call(tool, arguments))

    async def run(self, tool, arguments):
        return await self.toolsets[tool.toolset].call(self._new_call(tool, arguments))

    def _new_call(self, tool, arguments):
        self.last_call = Call(
            tool=tool,
            arguments=arguments,
            effect=tool.effect,
            attempt_id=uuid4(),
            turn_id=uuid4(),
            conversation_id=uuid4(),
            tenant="default",
            requested_by="oncall",
            model="main",
        )
        return self.last_call


@asynccontextmanager
async def bench_of(path):
    config = load_config(path)
    async with open_toolsets(config) as toolsets:
        yield Bench(config, toolsets)


def bench(folder, **sections):
    return bench_of(write_config(folder, **sections))
