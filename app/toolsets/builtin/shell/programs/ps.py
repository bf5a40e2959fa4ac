"""ps prints every process's environment for the BSD flag `e`.

When its arguments fail as UNIX flags, it reads them all again as BSD flags, dashes or not: `ps -ef -o pid,cmd` and
`ps -u axe` both print the environment. So `-e` is admitted only where the first reading is sure to hold.
"""

import re
from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import require_operands
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Arguments, Flags
from app.toolsets.builtin.shell.refusal import NotARead

_FLAGS = Flags(
    "-AadefFHjlLTwx -oOpCuUgGt= --forest --no-headers --no-header --headers --sort= --pid= --ppid= --user= --format= "
    "--cols= --width="
)
_BSD_FLAGS = re.compile(r"[auxwfjlvhcmHrS]+")
_BSD_FLAGS_WITH_VALUE = re.compile(r"[auxwfjlvhcmHrS]*[oOkpU]")
_READS_AS_BSD_E = re.compile(r"-?[acfghjlmnrsuvwxHLMSTVXZ]*+e[acefghjlmnrsuvwxHLMSTVXZ]*+([kopqtOU].*)?")
_SAFE_BESIDE_E = {"-e", "-w", "-f", "-F", "-l", "-j", "-o", "-H", "-L", "-T", "--forest", "--sort"}
_SAFE_BESIDE_E |= {"--no-headers", "--no-header"}


def check_ps(words: Sequence[str], files: Files) -> None:
    # In `ps -aux`, `u` is BSD's user format, which takes no value.
    arguments = _FLAGS.parse([word[1:] if re.fullmatch("-a[uxwf]+", word) else word for word in words])
    operands = iter(arguments.operands)
    for operand in operands:
        if _BSD_FLAGS_WITH_VALUE.fullmatch(operand):
            arguments.flags.setdefault("-o", []).append(next(operands, ""))
        elif not _BSD_FLAGS.fullmatch(operand):
            require_operands([operand], r"[\d,]+")
    if (
        any("env" in value.lower() for value in arguments.values("-o", "-O", "--format"))
        or any(map(_READS_AS_BSD_E.fullmatch, arguments.values("-C", "-u", "-g", "-G", "-t")))
        or (arguments.has("-e") and not _holds_as_unix_flags(arguments))
    ):
        raise NotARead("with these flags it may print the environment of processes")


def _holds_as_unix_flags(arguments: Arguments) -> bool:
    two_formats = arguments.has("-o") and arguments.has("-f", "-F", "-l", "-j")
    layouts = sum(map(arguments.has, ["-H", "-L", "-T", "--forest"]))
    return not arguments.operands and arguments.flags.keys() <= _SAFE_BESIDE_E and not two_formats and layouts <= 1
