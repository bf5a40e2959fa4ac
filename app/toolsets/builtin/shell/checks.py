"""The usual shapes of a program's check, which returns only if the arguments make it a read."""

import re
from collections.abc import Callable, Mapping, Sequence

from app.toolsets.builtin.shell.files import Files
from app.toolsets.builtin.shell.flags import Flags
from app.toolsets.builtin.shell.refusal import NotARead

Check = Callable[[Sequence[str], Files], None]


def any_arguments(words: Sequence[str], files: Files) -> None:
    """For a program that no argument can make write, execute or open a file."""


def reports(listing: str = "", operands: str = ".*", at_most: int | None = None) -> Check:
    """For a program that shows no file's content. Each of its operands must match the regex `operands`."""
    flags = Flags(listing)

    def check(words: Sequence[str], files: Files) -> None:
        require_operands(flags.parse(words).operands, operands, at_most)

    return check


def only_words(pattern: str) -> Check:
    """For a program that does not read its flags as getopt does. Each argument must match the regex."""
    return lambda words, files: require_operands(words, pattern)


def reads_files(listing: str, at_most: int | None = None) -> Check:
    """For a program whose operands are files that it reads."""
    flags = Flags(listing)

    def check(words: Sequence[str], files: Files) -> None:
        names = flags.parse(words).operands
        # BSD's programs take all that follows the first operand for operands, flags and their values too.
        following = list(words[words.index(names[0]) :]) if names else []
        require_operands(names if at_most is None else following, ".*", at_most)
        files.require_readable([*names, *(word for word in following if files.resolve(word).is_file())])

    return check


def subcommands(checks: Mapping[str, Check], leading: str = "") -> Check:
    """Chooses a check by the first operand, which only the `leading` flags may precede. The key "" is for none.

    The chosen check sees the leading flags again.
    """
    flags = Flags(leading, before_operands_only=True)

    def check(words: Sequence[str], files: Files) -> None:
        operands = flags.parse(words).operands
        name = operands[0] if operands else ""
        before = words[: len(words) - len(operands)]
        if name not in checks or "--" in before or operands[:1] == [""]:
            raise NotARead(f"the subcommand {name!r} is not known to only read")
        checks[name]([*before, *operands[1:]], files)

    return check


def require_operands(operands: Sequence[str], pattern: str, at_most: int | None = None) -> None:
    for index, operand in enumerate(operands):
        if index == at_most or not re.fullmatch(pattern, operand, re.DOTALL):
            raise NotARead(f"the argument {operand!r} is not known to be harmless")
