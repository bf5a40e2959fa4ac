"""Calls a built-in toolset's tools in-process, as the loop does."""

from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import jsonschema

from app.config.builtin_types import BUILTIN_CONFIGS
from app.config.loading import load_config
from app.tools.tool import Call, Plan
from app.toolsets.builtin import open_builtin

EXAMPLES = Path(__file__).parents[2] / "examples" / "builtin"


class Tools:
    """Tools are named without their toolset's prefix."""

    def __init__(self, toolset):
        self.toolset = toolset
        self.by_name = {tool.name.removeprefix(f"{toolset.name}_"): tool for tool in toolset.tools()}

    async def preview(self, name, /, **arguments):
        jsonschema.validate(arguments, self.by_name[name].input_schema)
        return await self.toolset.preview(self.by_name[name], arguments)

    def _call(self, effect, name, arguments, plan=None):
        ids = uuid4(), uuid4(), uuid4()
        return Call(self.by_name[name], arguments, effect, *ids, "default", "tester", plan=plan)

    async def plan(self, name, /, **arguments):
        await self.preview(name, **arguments)
        return await self.toolset.plan(self._call("write", name, arguments))

    async def run_as_planned(self, plan, name, /, **arguments):
        return await self.toolset.call(self._call("write", name, arguments, plan if isinstance(plan, Plan) else None))

    async def call_as(self, effect, name, /, **arguments):
        if effect == "write":
            return await self.run_as_planned(await self.plan(name, **arguments), name, **arguments)
        return await self.toolset.call(self._call(effect, name, arguments))

    async def call(self, name, /, **arguments):
        return await self.call_as((await self.preview(name, **arguments)).effect, name, **arguments)

    async def text(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert outcome.kind == "success", outcome
        return outcome.text

    async def failure(self, name, /, **arguments):
        outcome = await self.call(name, **arguments)
        assert outcome.kind == "failure", outcome
        return outcome.text


@asynccontextmanager
async def builtin(name, /, **keys):
    async with open_builtin(name, BUILTIN_CONFIGS[name](**keys)) as toolset:
        yield Tools(toolset)


@asynccontextmanager
async def example(name, monkeypatch, **environment):
    """The toolset of examples/builtin/NAME.yaml."""
    for variable, value in {"INQUEST_MODEL": "openai/unused", **environment}.items():
        monkeypatch.setenv(variable, str(value))
    ((name, config),) = load_config(EXAMPLES / f"{name}.yaml").toolsets.items()
    async with open_builtin(name, config) as toolset:
        yield Tools(toolset)
