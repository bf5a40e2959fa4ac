"""Makes a toolset from its entry in the config file."""

from collections.abc import Iterator, Mapping

from app.config.actions import ActionConfig
from app.config.parameters import with_required_strings
from app.config.toolsets import ToolConfig, ToolsetConfig
from app.domain.errors import StartupError
from app.domain.json_types import Json
from app.toolsets.declared.action import Action
from app.toolsets.declared.http import HttpAction
from app.toolsets.declared.python import PythonAction
from app.toolsets.declared.toolset import DeclaredToolset, ToolParts
from app.toolsets.declared.undo import PLAN, Undo
from app.toolsets.supplies import Supplies


def build_toolset(name: str, config: ToolsetConfig, supplies: Supplies) -> DeclaredToolset:
    """Blocks while the operator's modules are imported. Raises StartupError."""

    def action_of(action: ActionConfig, tool: ToolConfig, schema: Json) -> Action:
        is_plan = action is tool.plan
        if action.http:
            return HttpAction(action.http, schema, config, supplies, is_plan=is_plan)
        if action.python:
            return PythonAction(action.python)
        # Only a config with commands pays for the import of the shell parser.
        from app.toolsets.declared.command import CommandAction

        return CommandAction(action.shell_source or "", schema, tool, config, supplies, is_plan=is_plan)

    def parts_of(tool: ToolConfig, actions: Mapping[str, Action]) -> ToolParts:
        action = actions[tool.name]
        plan = action_of(tool.plan, tool, _plan_schema(tool.plan, action.schema)) if tool.plan else None
        for mistake in _mistakes(tool, plan, actions, config):
            raise StartupError(f"{tool.name}: {mistake}")
        undo = Undo(tool.undo, actions[tool.undo.tool], config.config, supplies) if tool.undo else None
        return ToolParts(tool, action, plan, undo)

    try:
        actions = {tool.name: action_of(tool, tool, tool.arguments_schema) for tool in config.tools}
        return DeclaredToolset(name, config, [parts_of(tool, actions) for tool in config.tools], supplies)
    except StartupError as error:
        raise StartupError(f"toolsets.{name}: {supplies.redactor.hide(str(error))}") from None


def _plan_schema(plan: ActionConfig, tool_schema: Json) -> Json:
    """Names what the plan takes: the variables of its templates, and what a script reads as ARG_name."""
    read = [name for name in tool_schema.get("properties", {}) if f"ARG_{name}" in (plan.shell_source or "")]
    return with_required_strings({"properties": {}}, [*plan.variables, *read])


def _mistakes(
    tool: ToolConfig, plan: Action | None, actions: Mapping[str, Action], toolset: ToolsetConfig
) -> Iterator[str]:
    """Found only now: a Python tool's parameters come from its function, and an `include` may set the effect."""
    writes = [other.name for other in toolset.tools if toolset.effect_of(other) == "write"]
    if (tool.plan or tool.undo) and tool.name not in writes:
        yield "`plan` and `undo` are for writes, and this tool is a read"
    parameters = actions[tool.name].schema.get("properties", {})
    for name in plan.schema.get("required", ()) if plan else ():
        if name not in parameters:
            yield f"its plan uses {name}, which is not one of its parameters"
    if not tool.undo:
        return
    if tool.undo.tool not in writes:
        yield f"its undo names {tool.undo.tool}, which is not a write of this toolset ({', '.join(writes)})"
        return
    for name in (name for _, template in tool.undo.templates() for name in template.variables):
        if name not in parameters and not (name == PLAN and plan):
            lack = "but it has no `plan`" if name == PLAN else "which is not one of its parameters"
            yield f"its undo uses {name}, {lack}"
    inverse, given = actions[tool.undo.tool].schema, tool.undo.arguments.keys()
    for name in sorted(set(inverse.get("required", ())) - given):
        yield f"its undo does not give {name}, which {tool.undo.tool} requires"
    if inverse.get("additionalProperties") is False and not inverse.get("patternProperties"):
        for name in sorted(given - inverse.get("properties", {}).keys()):
            yield f"its undo gives {name}, which {tool.undo.tool} does not take"
