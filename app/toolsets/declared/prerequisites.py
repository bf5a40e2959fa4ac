"""Checks, whenever the config is loaded, that a toolset has what it needs."""

import asyncio

from app.config.toolsets import Prerequisite, ToolsetConfig
from app.toolsets.process import run_process
from app.toolsets.supplies import Supplies

_QUOTED_CHARS = 300


async def unmet_prerequisite(toolset: ToolsetConfig, supplies: Supplies) -> str | None:
    if unset := toolset.unset_prerequisites(supplies.variables):
        return f"The environment variable {unset[0]} is not set."
    for prerequisite in toolset.prerequisites:
        if prerequisite.command and (fault := await _fault(prerequisite.command, prerequisite, toolset, supplies)):
            return f"The prerequisite `{supplies.redactor.hide(prerequisite.command.strip())}` {fault}"
    return None


async def _fault(command: str, prerequisite: Prerequisite, toolset: ToolsetConfig, supplies: Supplies) -> str | None:
    env, cwd = toolset.environment_for(command, supplies.variables), toolset.working_directory
    try:
        async with asyncio.timeout(prerequisite.timeout_seconds):
            finished = await run_process(["bash", "-c", command], env=env, cwd=cwd)
    except TimeoutError:
        return f"did not end within {prerequisite.timeout_seconds:g} s."
    if finished.code:
        said = " ".join(supplies.redactor.hide(finished.output).split())[-_QUOTED_CHARS:]
        return f"failed with exit code {finished.code}" + (f": {said}" if said else ".")
    if prerequisite.expected_output and prerequisite.expected_output not in finished.output:
        return f"did not print `{supplies.redactor.hide(prerequisite.expected_output)}`."
    return None
