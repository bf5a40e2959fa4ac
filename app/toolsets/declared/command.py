"""A `command` or `script` tool."""

import shlex
import tempfile
from functools import partial

from app.artifacts.output import WholeOutput
from app.config.toolsets import ToolConfig, ToolsetConfig
from app.domain.json_types import Json
from app.templating.script import BoundScript, check_sizes, interpreter_of
from app.templating.template import Rendered, Value, as_text, compile_template
from app.tools.tool import Call, Outcome
from app.toolsets.kube_destination import script_pins
from app.toolsets.process import minimal_environment, run_process
from app.toolsets.supplies import Supplies


class CommandAction:
    """Runs the template as a child process, and hands it the arguments as data."""

    description = ""

    def __init__(
        self, source: str, schema: Json, tool: ToolConfig, toolset: ToolsetConfig, supplies: Supplies, *, is_plan: bool
    ) -> None:
        self.schema, self._is_plan = schema, is_plan
        self._name, self._toolset, self._redactor = tool.name, toolset, supplies.redactor
        self._template = compile_template(source)
        self._interpreter = interpreter_of(source)
        self._template_env = supplies.variables_named(self._template.env_names)
        self._env = toolset.environment_for(source, supplies.variables) | tool.env
        # What tells replicas apart must not void an approval that another replica gave out.
        local = minimal_environment().keys() | {"HOSTNAME", "PWD", "OLDPWD", "SHLVL", "_"}
        own = {name: value for name, value in self._env.items() if name not in local}
        stated = toolset.model_dump(mode="json", include={"env", "working_directory"}, exclude_unset=True)
        self.definition = [source, self._template_env, own, stated, tool.env]

    def describe(self, arguments: Json) -> str:
        rendered = self._render(arguments)
        if self._interpreter.is_shell:
            return BoundScript(rendered, self._toolset.prerequisite_env_names).shown(self._redactor.hide)
        variables = [f"{name}={shlex.quote(self._redactor.hide(text))}" for name, text in _variables(arguments).items()]
        return "\n".join([*variables, self._redactor.hide(rendered.text.strip())])

    def address(self, arguments: Json) -> None:
        return None

    async def cluster_pins(self, arguments: Json) -> Json:
        return await script_pins(self._render(arguments).text, self._env, self._toolset.working_directory)

    async def run(self, arguments: Json, call: Call) -> Outcome:
        rendered, argv = self._render(arguments), self._interpreter.argv
        output = None if self._is_plan else WholeOutput()
        run = partial(run_process, cwd=self._toolset.working_directory, separate_errors=self._is_plan, output=output)
        if self._interpreter.is_shell:
            script = BoundScript(rendered, self._toolset.prerequisite_env_names).runnable()
            finished = await run([*argv, "-c", script.text, self._name], env=self._env | script.env)
        else:
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="inquest-") as file:
                file.write(rendered.text)
                file.flush()
                finished = await run([*argv, file.name], env=self._env | _variables(arguments))
        if self._is_plan and finished.code == 0:
            # A warning on standard error is no part of the state that is compared, and restored by an undo.
            return Outcome("success", finished.output)
        return output.completing(finished.outcome(call.effect)) if output else finished.outcome(call.effect)

    def _render(self, arguments: Json) -> Rendered:
        return self._template.render(arguments, self._template_env, self._toolset.config)


def _variables(arguments: Json) -> dict[str, str]:
    """How a script in another language gets its arguments."""
    values = {name: Value(as_text(value), (name,)) for name, value in arguments.items() if value is not None}
    check_sizes(values.values())
    return {f"ARG_{name.replace('=', '_')}": value.text or "" for name, value in values.items()}
