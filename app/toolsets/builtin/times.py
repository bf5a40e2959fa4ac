"""Times as models write them."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from app.domain.json_types import Json
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.operations import text

START = text("RFC 3339 time, or how long ago, such as 6h. Default: 1h before end")
END = text("Like start. Default: now")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(?:\d{1,9}[smhdw]){1,5}", re.ASCII)
_UNIX_SECONDS = re.compile(r"\d{9,10}(\.\d{1,9})?", re.ASCII)
_LAST_SECOND = 2**33


@dataclass(frozen=True)
class Window:
    """A stretch of time, in Unix seconds."""

    start: float
    end: float

    @classmethod
    def of(cls, arguments: Json) -> "Window":
        now = time.time()
        end = moment(arguments.get("end", "now"), now)
        start = moment(arguments["start"], now) if "start" in arguments else end - 3_600
        if start >= end:
            raise InvalidArguments(f"start ({iso(start)}) must be before end ({iso(end)})")
        return cls(start, end)

    def earlier_by(self, seconds: int) -> "Window":
        return Window(max(self.start - seconds, 0), max(self.end - seconds, 1))

    def as_parameters(self) -> dict[str, str]:
        return {"start": iso(self.start, "milliseconds"), "end": iso(self.end, "milliseconds")}

    def __str__(self) -> str:
        return f"from {iso(self.start)} to {iso(self.end)}"


def duration(written: str) -> int:
    """Seconds, which are also what a bare number counts."""
    if written.isdecimal():
        written += "s"
    if not _DURATION.fullmatch(written):
        raise InvalidArguments(f"{written!r} is not a duration such as 30s, 15m, 1h30m or 2d")
    return sum(int(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"(\d+)(.)", written))


def moment(written: str, now: float) -> float:
    """Unix seconds. A time without a zone is UTC."""
    ago = written.removeprefix("now").removeprefix("-").removesuffix(" ago")
    if written == "now":
        seconds = now
    elif _DURATION.fullmatch(ago):
        seconds = now - duration(ago)
    elif _UNIX_SECONDS.fullmatch(written):
        seconds = float(written)
    else:
        try:
            parsed = datetime.fromisoformat(written)
        except ValueError:
            raise InvalidArguments(f"{written!r} is not a time such as 2026-03-01T10:00:00Z, 30m or now") from None
        seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    if not 0 <= seconds < _LAST_SECOND:
        raise InvalidArguments(f"{written!r} is out of range")
    return seconds


def iso(seconds: float, timespec: str = "seconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")
