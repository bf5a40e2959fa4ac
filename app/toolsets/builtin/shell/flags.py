"""Splits arguments into flags and operands as getopt does, admitting only the flags that are listed."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from app.toolsets.builtin.shell.refusal import NotARead

_ENTRY = re.compile(r"(--[a-z0-9-]+|-[A-Za-z0-9]+|-#)(==|=|\?|)")


@dataclass
class Arguments:
    """A program's arguments, split into flags and operands."""

    flags: dict[str, list[str]] = field(default_factory=dict)
    operands: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.flags.get(name, [])]


class Flags:
    """A program's harmless flags, written as in `-abc -nq= -I? --all --lines= --color? --arg== -#`.

    `=` takes a value, `==` two, and `?` one that must be attached. `-#` admits a count such as `-20`.
    A wrong suffix would hide an operand from the checks, so each follows the program's manual.
    Long flags are not admitted abbreviated.
    """

    def __init__(self, listing: str, *, before_operands_only: bool = False) -> None:
        self._before_operands_only = before_operands_only
        self._takes: dict[str, str] = {"--help": "", "--version": ""}
        for entry in listing.split():
            ((names, takes),) = _ENTRY.findall(entry)
            for name in [names] if names.startswith("--") else [f"-{letter}" for letter in names[1:]]:
                self._takes[name] = takes

    def parse(self, words: Sequence[str]) -> Arguments:
        parsed = Arguments()
        rest = deque(words)
        while rest:
            word = rest.popleft()
            if word == "--":
                break
            if word.startswith("--"):
                name, equals, value = word.partition("=")
                self._take(parsed, name, value if equals else None, rest)
            elif word.startswith("-") and word != "-":
                self._take_cluster(parsed, word, rest)
            else:
                parsed.operands.append(word)
                if self._before_operands_only:
                    break
        parsed.operands += rest
        return parsed

    def _take_cluster(self, parsed: Arguments, word: str, rest: deque[str]) -> None:
        if "-#" in self._takes and word[1:].isdecimal():
            return
        for index, letter in enumerate(word[1:], start=2):
            name = f"-{letter}"
            if self._takes.get(name):
                self._take(parsed, name, word[index:] or None, rest)
                return
            self._take(parsed, name, None, rest)

    def _take(self, parsed: Arguments, name: str, attached: str | None, rest: deque[str]) -> None:
        if name not in self._takes or name == "-#":
            raise NotARead(f"the flag {name} is not known to be harmless")
        values = [] if attached is None else [attached]
        missing = self._takes[name].count("=") - len(values)
        if missing > len(rest):
            raise NotARead(f"the flag {name} lacks its value")
        values += [rest.popleft() for _ in range(missing)]
        parsed.flags.setdefault(name, []).extend(values)
