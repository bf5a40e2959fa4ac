"""What a tool does, and the `plan` and `undo` that a write may declare."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from app.config.base import Section
from app.config.env import Place
from app.config.http import HttpConfig, Text
from app.config.parameters import sendable
from app.config.user_functions import Function
from app.domain.json_types import Json
from app.templating.json_values import templates_in
from app.templating.template import Template, compile_template

_KINDS = ("http", "command", "script", "python")


def _shell_template(source: str) -> str:
    if not source.strip():
        raise ValueError("is empty")
    # Only a config with commands pays for the import of the parser.
    from app.templating.script import check_script_template

    check_script_template(compile_template(source))
    return source


ShellTemplate = Annotated[Text, AfterValidator(_shell_template)]


class ActionConfig(Section):
    """A request, a command or a function: what a tool runs, or what its `plan` does."""

    http: HttpConfig | None = None
    command: ShellTemplate | None = None
    script: ShellTemplate | None = None
    python: Function | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError("give exactly one of `http`, `command`, `script` and `python`")
        return self

    @property
    def shell_source(self) -> str | None:
        return self.command or self.script

    @property
    def variables(self) -> list[str]:
        """The arguments that its templates use."""
        fixed = self.http.fixed if self.http else {}
        return [name for _, template in self.templates() for name in template.variables if name not in fixed]

    def templates(self) -> Iterator[tuple[Place, Template]]:
        for key in ("command", "script"):
            if source := getattr(self, key):
                yield (key,), compile_template(source)
        if self.http:
            yield from ((("http", *place), template) for place, template in self.http.templates())


class UndoConfig(Section):
    """The write that reverses another. Each string in `arguments`, at any depth, is a template."""

    tool: str
    arguments: Annotated[Json, AfterValidator(sendable)] = Field({})

    @model_validator(mode="after")
    def _templates_compile(self) -> Self:
        list(self.templates())
        return self

    def templates(self) -> Iterator[tuple[Place, Template]]:
        return templates_in(self.arguments, ("arguments",))
