"""A command that the operator declares to be harmless, so that `shell` runs it unasked."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from app.config.base import Section
from app.config.policy import Pattern

_PROGRAM = re.compile(r"(/[\w.+@-]+)+|\w[\w.+-]*", re.ASCII)
_WORD = re.compile(r"[\w.+@:/=,-]+", re.ASCII)
# These run their arguments, or change how the rest of the line runs.
_RUNS_OTHERS = re.compile(
    r"(ba|da|z|k)?sh|sudo|doas|su|env|xargs|timeout|nice|nohup|watch|ssh|(python|perl|ruby|node)[\d.]*"
)
_OF_BASH = re.compile(
    r"alias|builtin|cd|command|declare|enable|eval|exec|export|hash|let|popd|pushd|read|set|shopt|source|trap|unset"
)

_Flag = Annotated[str, Field(pattern=r"^--?[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class ReadCommand(Section):
    """What is not listed here makes a write."""

    # The program and the words that must follow it, such as `argocd app get`.
    command: str
    flags: tuple[_Flag, ...] = ()
    # Flags that take a value, which must match the pattern whole.
    options: dict[_Flag, Pattern] = Field(default_factory=dict)
    # What each other argument must match whole.
    operands: Pattern | None = None

    @property
    def words(self) -> list[str]:
        return self.command.split()

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        program, *fixed = self.words or [""]
        if not _PROGRAM.fullmatch(program) or not all(map(_WORD.fullmatch, fixed)):
            raise ValueError("`command` is a program's name or absolute path and its subcommands, as plain words")
        name = program.rpartition("/")[2]
        if _OF_BASH.fullmatch(name):
            raise ValueError(f"{name} is part of bash, and changes how other commands run")
        takes_more = self.flags or self.options or self.operands is not None
        if _RUNS_OTHERS.fullmatch(name) and takes_more and all(word.startswith("-") for word in fixed):
            raise ValueError(f"{name} runs what it is given, so `command` must name that too")
        if both := sorted(self.options.keys() & set(self.flags)):
            raise ValueError(f"{both[0]} is in both `flags` and `options`")
        return self
