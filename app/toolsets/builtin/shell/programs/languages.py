"""Programs that take a program. Each is admitted for a subset that cannot write, execute or open files."""

import re
from collections.abc import Sequence

from app.toolsets.builtin.shell.checks import Check
from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.refusal import NotARead

_SED = Flags("-nErsuz -e= --quiet --silent --regexp-extended --separate --unbuffered --null-data --expression=")
_AWK = Flags("-Fv=", before_operands_only=True)
_JQ = Flags(
    "-cnesrRjaCMS --compact-output --null-input --exit-status --slurp --raw-output --raw-input --join-output "
    "--ascii-output --color-output --monochrome-output --sort-keys --tab --indent= --arg== --argjson== --stream --seq "
    "--unbuffered"
)
_YQ = Flags("-rP -o= --output-format=")


def _sed_regex(delimiter: str) -> str:
    # Inside brackets, neither the delimiter nor a backslash is special.
    brackets = r"\[\^?+\]?+(?:\[:[a-z]+:\]|[^\[\]\n])*+\]"
    return rf"(?:\\.|{brackets}|[^\\\[\n{delimiter}])*+"


_SED_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|\+\d+|/{_sed_regex('/')}/I?)"
_SED_SUBSTITUTE = "|".join(rf"s[{d}]{_sed_regex(d)}[{d}](?:\\.|[^\\\n{d}])*+[{d}][gpiI\d]*+" for d in "/|#,:@_%!=")
_SED_COMMAND = rf"(?:{_SED_SUBSTITUTE}|[pPdDnNgGhHxqQz=}}]) *+(?=[;}}\n]|\Z)"
_SED_SCRIPT = re.compile(rf"(?:[; \n]|(?:{_SED_ADDRESS}(?:, *{_SED_ADDRESS})? *!? *)?(?:\{{|{_SED_COMMAND}))*+")

# Searched in strings and regexes too: telling those from code would take each awk's own lexer.
_AWK_REACHES_OUT = re.compile(r"system\s*[(#]|getline|ENVIRON|ARG[VC]|SYMTAB|PROCINFO|extension|@|\\\n")
_AWK_PRINT = re.compile(r"(?<![A-Za-z_])print")
# Output is redirected only by a `>` or `|` of a print statement. A slash is admitted only where it divides.
_AWK_PLAIN_PRINT = re.compile(
    r"""(?: "(?:[^"\\\n]|\\.)*+"
          | (?<=[\w)\]])(?<!print)(?<!printf)(?<!length)[ ]*/
          | [^"/>|#\\;}]
        )*+ (?:[;}]|\Z)""",
    re.VERBOSE,
)

# `.env`, `"env"` and the key in `{env: ...}` are data.
_JQ_DATA = re.compile(r'\.\w+|"\w+"|[{,]\s*env\s*:(?!:)')
_JQ_REACHES_OUT = re.compile(r"\b(env|ENV|import|include|modulemeta|get_search_list)\b")
_YQ_PATH = re.compile(r"\.(\w[\w-]*|\.|\[\d*\])*+")


def _sed(words: Sequence[str], files: Files) -> None:
    arguments = _SED.parse(words)
    scripts, names = arguments.values("-e", "--expression"), arguments.operands
    if not scripts:
        scripts, names = names[:1], names[1:]
    if not all(map(_SED_SCRIPT.fullmatch, scripts)):
        raise NotARead("its script does more than select, print, delete and substitute")
    files.require_readable(names)


def _awk(words: Sequence[str], files: Files) -> None:
    program, *names = _AWK.parse(words).operands or [""]
    if found := _AWK_REACHES_OUT.search(program):
        raise NotARead(f"{found[0]!r} in its program may run a command, or read a file or the environment")
    if not all(_AWK_PLAIN_PRINT.match(program, found.start()) for found in _AWK_PRINT.finditer(program)):
        raise NotARead("its program may print to a file or a command")
    if any(name.startswith("-") and name != "-" for name in names):
        raise NotARead("flags are understood only before its program")
    files.require_readable(names)


def _jq(words: Sequence[str], files: Files) -> None:
    program, *names = _JQ.parse(words).operands or [""]
    if found := _JQ_REACHES_OUT.search(_JQ_DATA.sub(" ", program)):
        raise NotARead(f"{found[0]} in its filter may read the environment or a file")
    files.require_readable(names)


def _yq(words: Sequence[str], files: Files) -> None:
    program, *names = _YQ.parse(words).operands or ["."]
    if not _YQ_PATH.fullmatch(program):
        raise NotARead("its expression is more than a path")
    # It takes the expression for a file if one has that name.
    files.require_readable([*names, program] if files.resolve(program).is_file() else names)


PROGRAMS: dict[str, Check] = {"sed": _sed, "awk": _awk, "gawk": _awk, "mawk": _awk, "jq": _jq, "yq": _yq}
