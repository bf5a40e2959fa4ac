"""Reduces a line to the words that lines of its kind share, and tells from them how severe it is."""

import re
import sys
from collections.abc import Sequence

Words = tuple[str, ...]

VARIABLE = "#"
ROUTINE, WARNING, ERROR, FATAL = range(4)

_EXAMINED_CHARS = 2_000
_BREAKS = r"""\s=:,;|&?()\[\]{}<>"'\\"""
# A key keeps its equals sign, so that `timeout=5s` does not read as a timeout.
_WORD = re.compile(rf"[^{_BREAKS}]++=?")
_VARIABLE = re.compile(
    rf"(?<![^{_BREAKS}/])(?:[^{_BREAKS}/\d]*+\d[^{_BREAKS}/]*+"
    # An id in hex may have no digit.
    r"|[a-f]{8,}+\b|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b)"
)
# Numbers that say what happened, and not to what or how fast. One 503 must not hide among the 200s.
_CODE = re.compile(
    r'(?:status|[cC]ode|errno|signal|exit|resp|\brc|level)(?:\\?"?[:= ]{1,3}\\?"?)(-?\d{1,5})(?![\w.])|ORA-(\d{5})'
)
_METHOD = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD)\b")
_STATUS = re.compile(r"(?<= )[1-5]\d\d(?!\S)")
# Kubernetes' own programs begin with the level's letter and the date.
_LETTER = re.compile(r"(?<!\S)([IWEF])\d{4} \d\d:")
_LETTERS = {"I": "info", "W": "warning", "E": "error", "F": "fatal"}

_LEVELS = {
    **dict.fromkeys(["trace", "debug", "info", "information", "notice"], ROUTINE),
    **dict.fromkeys(["warn", "warning", "level=40"], WARNING),
    **dict.fromkeys(["error", "err", "severe", "level=50"], ERROR),
    **dict.fromkeys(["fatal", "panic", "crit", "critical", "emerg", "level=60"], FATAL),
}
# Each matches whole words only: `libgpg-error` is a name.
_ALARMS = [
    (level, re.compile(rf"(?<!\S)(?:{signs})[.!]?(?!\S)", re.IGNORECASE))
    for level, signs in (
        (FATAL, r"out of memory|oom-?kill(?:ed|er)?|\S*OutOfMemory\w*+|segfault|segmentation fault"),
        (ERROR, r"\S*exception|traceback|\S+(?-i:Error)|code=5\d\d"),
        (WARNING, r"fail(?:s|ed|ing|ure)?|errors?|refused|denied|timed out|timeout|unable|cannot|could not|invalid"),
        (WARNING, r"killed|deadlock|expired|exceeded|exhausted|unreachable|unavailable|corrupt\w*+|no space"),
    )
]


def ends_of(line: str) -> str:
    half = _EXAMINED_CHARS // 2
    return line if len(line) <= _EXAMINED_CHARS else f"{line[:half]} {line[-half:]}"


def words_of(line: str) -> Words:
    """Each run of words with a digit, such as times, ids and sizes, becomes one `VARIABLE`."""
    line = ends_of(line)
    words = [_LETTERS[letter[1]]] if (letter := _LETTER.search(line, 0, 80)) else []
    for word in _WORD.findall(_VARIABLE.sub(VARIABLE, line)):
        if word != VARIABLE or not words or words[-1] != VARIABLE:
            words.append(sys.intern(word))
    words += [f"{'level' if 'level' in code[0] else 'code'}={code[1] or code[2]}" for code in _CODE.finditer(line)]
    if _METHOD.search(line) and (status := _STATUS.search(line)):
        words.append(f"code={status[0]}")
    return tuple(words)


def severity(words: Sequence[str]) -> int:
    """The first level that is named. Alarming words raise a routine line to a warning, and rate one with no level."""
    text = " ".join(words)
    alarm = next((level for level, signs in _ALARMS if signs.search(text)), ROUTINE)
    named = next((_LEVELS[word] for word in map(str.lower, words) if word in _LEVELS), None)
    if named is None or alarm == FATAL:
        return max(alarm, named or ROUTINE)
    return max(named, min(alarm, WARNING))
