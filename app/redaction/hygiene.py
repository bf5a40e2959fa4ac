"""Makes text from a tool fit to store and to show. Everything here takes time linear in the text."""

import re

import regex

from app.domain.encoding import storable

# What `shorten` and `CappedOutput` leave at a cut, with any character that the cut broke.
CUT = re.compile(r"\ufffd{0,3}\n\[\.\.\. [\d,]{1,26} (?:bytes|characters) omitted \.\.\.\]\n\ufffd{0,3}")

# Unicode's tag characters count as control codes: they spell text that a model reads and a person cannot see.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\U000e0000-\U000e007f]")
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]"  # colours and cursor movement
    r"|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"  # titles, links and other strings
    r"|[()][0-~]|[78=>cDEM])"  # character sets, modes and resets
    r"|\x9b[0-9;]++[@-~]"
)
_OPENING = re.compile(r"(?:\r|\x1b(?:\[[0-?]*+[ -/]*+|[\]PX^_][^\x07\x1b\n]*+\x1b?|[()])?|\x9b[0-9;]*+)\Z")
_LONGEST_SEQUENCE = 2_000
_INVISIBLE = regex.compile(r"[^\P{C}\n\t]|[^\P{Z} ]|[\p{Default_Ignorable_Code_Point}\u2800]")


def clean(text: str) -> str:
    """Drops escape sequences and every control code but tab and newline. Any line ending becomes a newline."""
    if _CONTROL.search(text):
        text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    elif text.isascii():
        return text
    return drop_controls(text)


def cleanable_end(text: str) -> int:
    """Where a piece of a longer text must end, so that no escape sequence or CRLF is cleaned in two halves."""
    opening = _OPENING.search(text, max(len(text) - _LONGEST_SEQUENCE, 0))
    return opening.start() if opening else len(text)


def drop_controls(text: str) -> str:
    # Joining a surrogate pair can make a tag character, so it comes first.
    return _CONTROL.sub("", storable(text))


def make_visible(text: str) -> str:
    """Writes as escapes the characters that show as nothing, pass for a space, or reorder the text around them."""
    if text.isascii() and text.isprintable():
        return text
    invisible = _INVISIBLE.findall("".join(set(text)))
    return text.translate({ord(char): _escape(ord(char)) for char in invisible}) if invisible else text


def shorten(text: str, chars: int) -> str:
    """At most `chars` characters: the head, a mark that says how many are left out, and the tail."""
    if len(text) <= chars:
        return text
    kept = chars - len(_cut_mark(len(text)))
    if kept < 2:
        return text[: max(chars - 1, 0)] + "…"[:chars]
    tail = kept // 2
    return text[: kept - tail] + _cut_mark(len(text) - kept) + text[-tail:]


def _cut_mark(omitted: int) -> str:
    return f"\n[... {omitted:,} characters omitted ...]\n"


def _escape(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
