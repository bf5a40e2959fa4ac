"""Joins a log's lines into entries, so that a stack trace stays with the line that reports it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from app.evidence.logs.wording import WARNING, ends_of, severity, words_of

_MOST_LINES = 300

# What the log tools put before a line: its time and, if there are several, the number of its source.
_ENVELOPE = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]{8,18}Z)(?: (\[\d{1,9}\]))?(?: |$)")
_TIME = re.compile(
    r"(?<![\w.])(?<!\w:)(?:"
    r"(?:\d{2,4}[-/.]\d\d[-/.]\d{2,4}[T _-]{1,3}"  # 2026-03-01T, 17/06/09
    r"|\d\d/[A-Z][a-z]{2}/\d{4}:"  # access logs
    r"|[A-Z][a-z]{2} {1,2}\d\d? "  # syslog
    r"|[IWEF]\d{4} |\d\d[-.]\d\d |\d{8}-"  # Kubernetes' own programs, and other short dates
    r")?\d\d?:\d\d?:\d\d?(?!:\d\d:)(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
    r"|^\d{6} \d{6}"
    r"|1\d{9}(?:\d{3}|\.\d{1,9})?"  # Unix time
    r")(?!\d)",
    re.ASCII,
)
_FRAME = re.compile(r'\s++(?:at |File "|from |\.\.\. \d|#\d|\d++: |/)')
_OPENS_TRACE = re.compile(r"Traceback \(most recent call|(?:[\w$]++\.)++[\w$]++(?<=Error|ption)(?::|$)")
_GOES_ON = re.compile(
    r"Caused by:|During handling of the above|The above exception was|goroutine \d++ \[|created by |\[signal "
    r"|stack backtrace:|[^\s(]++(?:\(\*\w++\)[^\s(]++)?\([^()]*+\)$"  # The last is a frame of Go.
)
_PYTHON_EXCEPTION = re.compile(r"[A-Za-z_][\w.]*+(?::|$)")


@dataclass(slots=True)
class Entry:
    """One event of a log."""

    # The first is as it was written. The others have lost their envelope.
    lines: list[str]
    # Of its first line, from 1.
    number: int
    # As the log writes it, or empty.
    time: str
    source: str
    is_trace: bool = False
    # A Python traceback ends in an unindented line, which names the exception.
    awaits_exception: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def entries_of(lines: Iterable[str]) -> list[Entry]:
    """Blank lines are dropped. A line continues the latest entry of its own source, so sources may interleave."""
    entries: list[Entry] = []
    latest: dict[str, Entry] = {}
    for number, line in enumerate(lines, 1):
        envelope = _ENVELOPE.match(line)
        message = line[envelope.end() :] if envelope else line
        if not message.strip():
            continue
        time, source = envelope.groups("") if envelope else ("", entries[-1].source if entries else "")
        entry, start = latest.get(source), ends_of(message)
        if entry and len(entry.lines) < _MOST_LINES and _continues(entry, start):
            entry.lines.append(message)
        else:
            entry = latest[source] = Entry([line], number, time or _time_in(start), source)
            entries.append(entry)
        if start[0].isspace():
            entry.is_trace |= is_frame(start)
        else:
            entry.is_trace |= bool(_OPENS_TRACE.match(start)) or start.startswith(("panic: ", "fatal error: "))
            entry.awaits_exception = start.startswith("Traceback (")
    return entries


def is_frame(line: str) -> bool:
    return bool(_FRAME.match(line))


def _continues(entry: Entry, message: str) -> bool:
    if message[0].isspace():
        # Indented text that follows no time is a document, such as YAML, and not a log's entry.
        return entry.is_trace or is_frame(message) or bool(entry.time and not _time_in(message[:40]))
    if entry.awaits_exception:
        return bool(_PYTHON_EXCEPTION.match(message))
    if _OPENS_TRACE.match(message):
        if entry.is_trace:
            return entry.lines[-1].startswith(("During handling", "The above exception"))
        return len(entry.lines) == 1 and severity(words_of(entry.lines[0])) >= WARNING
    return entry.is_trace and bool(_GOES_ON.match(message))


def _time_in(message: str) -> str:
    found = _TIME.search(message)
    return found[0] if found else ""
