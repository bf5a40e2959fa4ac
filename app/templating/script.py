"""Makes a shell script of a template so that no value is ever part of the script's text.

Each value travels in an environment variable, and its slot becomes a reference to that. A slot whose context was
misread could therefore give a wrong result, but never new shell syntax.
"""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import PurePath

from app.templating.contexts import Context, Reading, expand_in_single_quotes, read_contexts
from app.templating.syntax import CONFIGURED, SLOT
from app.templating.template import Rendered, Template, UnusableValue, Value, fill

# Linux passes at most 128 KiB in one argument or variable.
MAX_VALUE_BYTES = 120_000
MAX_TOTAL_BYTES = 500_000
MAX_VALUES = 1_000

_SHELLS = ("bash", "sh", "dash", "ash")
# Empty too: a script may test for that and go on to a default.
_INTEGER = re.compile(r"(-?[0-9]{1,18})?")
_SUBSTITUTION = re.compile(r"\$[({]|`")


@dataclass(frozen=True)
class Interpreter:
    """The program that runs a script, as its `#!` line says."""

    argv: tuple[str, ...]
    is_shell: bool


@dataclass(frozen=True)
class Script:
    """A script that is ready to run, and the variables that carry its values."""

    text: str
    env: dict[str, str]


def interpreter_of(source: str) -> Interpreter:
    first_line = source.lstrip().partition("\n")[0]
    words = first_line[2:].split() if first_line.startswith("#!") else []
    if not words:
        return Interpreter(("bash",), is_shell=True)
    return Interpreter(tuple(words), is_shell=any(PurePath(word).name in _SHELLS for word in words))


def check_script_template(template: Template) -> None:
    """Raises ValueError for a template that could not keep its values as data."""
    interpreter = interpreter_of(template.source)
    if "{" in "".join(interpreter.argv):
        raise ValueError("the #! line cannot be a template")
    for sketch in template.skeletons(env={}):
        skeleton = sketch.replace(CONFIGURED, SLOT)
        if SLOT not in skeleton:
            continue
        if not interpreter.is_shell:
            raise ValueError(
                "a value can be kept as data only in a bash or sh script; declare the argument under `parameters` "
                "and read it from the environment variable ARG_<name>"
            )
        read_contexts(skeleton)


class BoundScript:
    """A shell template with the values of one call. Raises UnusableValue."""

    def __init__(self, rendered: Rendered, expanded_everywhere: Collection[str] = ()) -> None:
        self._values = [value for value in rendered.values if value.text is not None]
        self._texts = [value.text or "" for value in self._values]
        if len(self._values) > MAX_VALUES:
            raise UnusableValue(f"a command takes at most {MAX_VALUES:,} values")
        check_sizes(self._values)
        skeleton = fill(rendered.skeleton, ["" if value.text is None else SLOT for value in rendered.values])
        named = tuple(name for name in expanded_everywhere if name in skeleton)
        try:
            self._skeleton = expand_in_single_quotes(skeleton, named) if named else skeleton
            self._reading = read_contexts(self._skeleton) if self._values else Reading((), self._skeleton, False)
        except ValueError as error:
            raise UnusableValue(f"they do not make a safe command: {error}") from None
        self._refuse_what_would_be_evaluated()

    def _refuse_what_would_be_evaluated(self) -> None:
        for value, context in zip(self._values, self._reading.contexts, strict=True):
            if context.integer and not _INTEGER.fullmatch(value.text or ""):
                raise UnusableValue(f"{value.label} is used in arithmetic, so it must be an integer")
        arguments = "".join(value.text or "" for value in self._values if value.sources)
        if self._reading.evaluates and _SUBSTITUTION.search(arguments.partition("[")[2]):
            raise UnusableValue("this script could evaluate a `$(`, `${` or backtick that follows a `[`, so none may")

    def runnable(self) -> Script:
        env = {f"INQUEST_VALUE_{number}": text for number, text in enumerate(self._texts, start=1)}
        references = [_reference(name, context) for name, context in zip(env, self._reading.contexts, strict=True)]
        return Script(fill(self._reading.runnable, references), env)

    def shown(self, hide: Callable[[str], str]) -> str:
        """As a person would type the same command. It is for reading, and is never run."""
        pairs = zip(self._texts, self._reading.contexts, strict=True)
        return fill(hide(self._skeleton), [_literal(hide(text), context) for text, context in pairs]).strip()


def check_sizes(values: Collection[Value]) -> None:
    sizes = [len((value.text or "").encode(errors="surrogateescape")) for value in values]
    for value, size in zip(values, sizes, strict=True):
        if size > MAX_VALUE_BYTES or SLOT in (value.text or ""):
            raise UnusableValue(f"{value.label} must be at most {MAX_VALUE_BYTES:,} bytes, and hold no NUL")
    if sum(sizes) > MAX_TOTAL_BYTES:
        raise UnusableValue(f"the command would be longer than {MAX_TOTAL_BYTES:,} bytes")


def _reference(name: str, context: Context) -> str:
    # This form is one word, with no quotes added, whether it stands bare, in double quotes or in a here-document.
    reference = f"${{{name}}}" if context.integer else f'${{{name}+"${name}"}}'
    return {"single": f"'{reference}'", "ansi": f"'{reference}$'"}.get(context.quoting, reference)


def _escaped(text: str, specials: str) -> str:
    return text.translate({ord(special): "\\" + special for special in "\\" + specials})


def _literal(text: str, context: Context) -> str:
    match context.quoting:
        case _ if context.integer:
            literal = text
        case "bare":
            literal = shlex.quote(text)
        case "double":
            literal = _escaped(text, '$`"')
        case "expansion":
            literal = '"' + _escaped(text, '$`"') + '"'
        case "single":
            literal = text.replace("'", "'\\''")
        case "ansi":
            literal = _escaped(text, "'")
        case "heredoc":
            literal = _escaped(text, "$`")
        case "verbatim":
            literal = text
        case "comment":
            literal = text.replace("\n", " ")
    return _escaped(literal, "`") if context.in_backticks else literal
