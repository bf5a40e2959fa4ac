"""Decides whether a command line only reads."""

import os.path
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from app.config.read_commands import ReadCommand
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.programs import PROGRAMS
from app.toolsets.builtin.shell.refusal import NotARead
from app.toolsets.builtin.shell.syntax import Command, parse
from app.toolsets.builtin.shell.taught import check_taught

_MAX_CHARS = 8_000
_MAX_WILDCARDS = 16
_SYSTEM_FOLDERS = ("", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")
_PIPES = ("|", "|&")
_GREPS = {"grep", "egrep", "fgrep", "zgrep"}
_TIMEOUT = Flags("-ks= --foreground --preserve-status --kill-after= --signal=", before_operands_only=True)


@dataclass(frozen=True)
class Read:
    """The verdict on a command that only reads, with the script to run in its place."""

    # The checked words, quoted anew, with wildcards expanded: bash has nothing left to interpret differently.
    script: str
    directory: Path
    # Whether exit code 1 can only mean that grep matched nothing.
    ends_in_grep: bool


@dataclass(frozen=True)
class Write:
    """The verdict on any other command, with the reason that the approver is given."""

    reason: str


def classify(line: str, files: Files, taught: Sequence[ReadCommand] = ()) -> Read | Write:
    """Looks at the file system, so call it off the event loop."""
    try:
        return _as_read(line, files, taught)
    except NotARead as refusal:
        return Write(str(refusal))
    except OSError as error:
        return Write(f"its files could not be checked: {error.strerror}")


def _as_read(line: str, files: Files, taught: Sequence[ReadCommand]) -> Read:
    if len(line) > _MAX_CHARS:
        raise NotARead(f"it is longer than the {_MAX_CHARS} characters that are checked")
    commands = parse(line)
    if sum(word.pattern is not None for command in commands for word in command.words) > _MAX_WILDCARDS:
        raise NotARead(f"it has more than {_MAX_WILDCARDS} wildcards")
    if commands[0].words[0].text == "cd":
        files = _enter(commands.pop(0), files)
    piped = [False, *(command.joiner in _PIPES for command in commands)]
    checked = [
        _checked(each, files, taught, is_piped=is_piped) for each, is_piped in zip(commands, piped, strict=False)
    ]
    return Read(" ".join(checked), files.directory, _ends_in_grep(commands))


def _ends_in_grep(commands: Sequence[Command]) -> bool:
    """The exit code comes from the end of a pipeline: the last one, or any that `&&` joins to it."""
    *earlier, last = (command for command in commands if command.joiner not in _PIPES)
    deciding = [last, *takewhile(lambda command: command.joiner == "&&", reversed(earlier))]
    # echo does not fail.
    programs = {os.path.basename(command.words[0].text) for command in deciding} - {"echo"}
    return bool(programs) and programs <= _GREPS


def _enter(cd: Command, files: Files) -> Files:
    """A leading `cd` becomes the folder in which the rest starts, so it cannot fail and leave the rest elsewhere."""
    if len(cd.words) == 2 and cd.joiner in ("&&", ";") and cd.stdin is None and cd.words[1].pattern is None:
        directory = files.resolve(cd.words[1].text)
        if directory.is_dir():
            return replace(files, directory=directory)
    raise NotARead("cd is understood only as `cd FOLDER && ...`, with a folder that exists")


def _checked(command: Command, files: Files, taught: Sequence[ReadCommand], *, is_piped: bool) -> str:
    if command.words[0].pattern:
        raise NotARead("the program's name has a wildcard")
    argv = [text for word in command.words for text in files.expand(word)]
    _check_program(argv, files, taught, has_input=is_piped or command.stdin is not None)
    parts = [shlex.join(argv), *command.redirects]
    if command.stdin is not None:
        files.require_readable([os.path.join(".", command.stdin) if command.stdin == "-" else command.stdin])
        parts.append(f"<{shlex.quote(command.stdin)}")
    return " ".join([*parts, command.joiner])


def _check_program(argv: Sequence[str], files: Files, taught: Sequence[ReadCommand], *, has_input: bool) -> None:
    if argv[0] == "timeout":
        argv = _TIMEOUT.parse(argv[1:]).operands[1:] or argv
    try:
        _check_known(argv, files)
    except NotARead:
        if not check_taught(argv, taught, has_input=has_input):
            raise


def _check_known(argv: Sequence[str], files: Files) -> None:
    folder, name = os.path.split(argv[0])
    if name not in PROGRAMS or folder not in _SYSTEM_FOLDERS:
        raise NotARead(f"{argv[0]} is not known to only read and to reveal no secret")
    try:
        PROGRAMS[name](argv[1:], files)
    except NotARead as refusal:
        raise NotARead(f"{name}: {refusal}") from None
