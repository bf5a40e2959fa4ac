"""Keeps a model's shell commands inside an incident's scratch folder."""

import asyncio
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from app.domain.json_types import Json
from app.tools.tool import Call, InvalidArguments, Outcome, Preview, Tool, Toolset
from app.toolsets.builtin.shell.refusal import NotARead
from app.toolsets.builtin.shell.syntax import parse

# The shell toolset also counts kubectl, docker and journalctl as reads, and they would reach the user's own systems.
PROGRAMS = ("cat", "cut", "du", "find", "grep", "head", "ls", "ps", "sort", "stat", "tail", "uniq", "wc")
_RULE = f"Only these programs run here, to read files under the working directory: {', '.join(PROGRAMS)}."


def shell_config(folder: Path, commands: Path, pids: Sequence[int] = ()) -> Json:
    """`commands` becomes the whole PATH. Its `ps` takes no options, and shows the incident's processes alone."""
    commands.mkdir()
    paths = {name: path for name in (*PROGRAMS, "bash") if (path := shutil.which(name))}
    listing = f"exec {shlex.quote(paths.pop('ps', 'ps'))} -o pid,stat,etime,time,args -p {','.join(map(str, pids))}"
    (commands / "ps").write_text(f"#!/bin/sh\n{listing if pids else 'echo No process of this service runs.'}\n")
    (commands / "ps").chmod(0o700)
    for name, path in paths.items():
        (commands / name).symlink_to(path)
    env = {"PATH": str(commands), "HOME": str(folder)}
    return {"readable_paths": [str(folder)], "working_directory": str(folder), "env": env}


class ConfinedShell:
    """The real shell toolset, limited to commands that only read the incident's files."""

    def __init__(self, shell: Toolset) -> None:
        self._shell = shell
        self.name = shell.name
        self.unavailable = shell.unavailable
        self.instructions = f"The service's files are in the working directory. {_RULE}"

    def tools(self) -> Sequence[Tool]:
        return self._shell.tools()

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        preview = await self._shell.preview(tool, arguments)
        if preview.effect != "read":
            raise InvalidArguments(f"{preview.effect_reason} {_RULE}")
        try:
            commands = await asyncio.to_thread(parse, arguments["command"])
        except NotARead:
            raise InvalidArguments(_RULE) from None
        if any(command.words[0].text not in (*PROGRAMS, "cd") for command in commands):
            raise InvalidArguments(_RULE)
        return preview

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        return await self._shell.call(call)
