"""Checks a command against the operator's `read_commands`.

How such a program reads its arguments is not known, so `-ab`, `-ovalue` and `--` are not admitted.
"""

from collections.abc import Sequence

import regex

from app.config.read_commands import ReadCommand
from app.toolsets.builtin.shell.refusal import NotARead

_MATCH_SECONDS = 0.1


def check_taught(argv: Sequence[str], taught: Sequence[ReadCommand], *, has_input: bool) -> bool:
    """Whether any of `taught` begins the command. If some do and none admits the rest, it is refused."""
    refusal = None
    for each in sorted(taught, key=lambda each: len(each.words)):
        if list(argv[: len(each.words)]) == each.words:
            try:
                # Many clients take commands from their input.
                if has_input:
                    raise NotARead("what it does with its input is not known")
                _check_arguments(argv[len(each.words) :], each)
            except NotARead as error:
                refusal = NotARead(f"{each.command}: {error}")
            else:
                return True
    if refusal:
        raise refusal
    return False


def _check_arguments(arguments: Sequence[str], taught: ReadCommand) -> None:
    rest = iter(arguments)
    for word in rest:
        name, equals, attached = word.partition("=")
        if not word.startswith("-"):
            _require(word, taught.operands, "argument")
        elif name in taught.options and not (equals and len(name) == 2):
            if (value := attached if equals else next(rest, None)) is None:
                raise NotARead(f"the flag {name} lacks its value")
            _require(value, taught.options[name], f"value of {name}")
        elif word not in taught.flags:
            raise NotARead(f"the flag {word} is not known to be harmless")


def _require(word: str, pattern: str | None, what: str) -> None:
    try:
        fits = pattern is not None and regex.fullmatch(pattern, word, timeout=_MATCH_SECONDS, concurrent=True)
    except TimeoutError:
        raise NotARead(f"the {what} took too long to check") from None
    if not fits or word.startswith("-"):
        raise NotARead(f"the {what} {word!r} is not known to be harmless")


def usage(taught: ReadCommand) -> str:
    """As the model is told of it."""
    options = [f"[{name} /{pattern}/]" for name, pattern in taught.options.items()]
    operands = [] if taught.operands is None else [f"[/{taught.operands}/ ...]"]
    return " ".join([*taught.words, *(f"[{flag}]" for flag in taught.flags), *options, *operands])
