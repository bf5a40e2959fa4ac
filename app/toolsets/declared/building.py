"""Makes a toolset from its entry in the config file."""

from app.config.toolsets import ToolConfig, ToolsetConfig
from app.domain.errors import StartupError
from app.toolsets.declared.http import HttpAction
from app.toolsets.declared.python import PythonAction
from app.toolsets.declared.toolset import Action, DeclaredToolset
from app.toolsets.supplies import Supplies


def build_toolset(name: str, config: ToolsetConfig, supplies: Supplies) -> DeclaredToolset:
    """Blocks while the operator's modules are imported. Raises StartupError."""

    def action(tool: ToolConfig) -> Action:
        if tool.http:
            return HttpAction(tool.http, tool.arguments_schema, config.config, supplies)
        if tool.python:
            return PythonAction(tool.python)
        # Only a config with commands pays for the import of the shell parser.
        from app.toolsets.declared.command import CommandAction

        return CommandAction(tool, config, supplies)

    try:
        return DeclaredToolset(name, config, [action(tool) for tool in config.tools], supplies)
    except StartupError as error:
        raise StartupError(f"toolsets.{name}: {supplies.redactor.hide(str(error))}") from None
