"""Finds the data of server-sent events in a stream of bytes.

The public readers of the SSE libraries take only an httpx response, and decode all text before it is parsed as JSON.
"""

from codecs import BOM_UTF8


class EventDecoder:
    """Takes a stream's bytes as they come, and gives the `data` of each event that they complete."""

    def __init__(self) -> None:
        self._unfinished_line: list[bytes] = []
        self._data_lines: list[bytes] = []
        self._after_cr = False

    def feed(self, received: bytes) -> list[bytes]:
        # A CRLF that is split over two reads is one line break.
        if self._after_cr:
            received = received.removeprefix(b"\n")
        self._after_cr = received.endswith(b"\r")
        lines = received.splitlines()
        rest = lines.pop() if lines and not received.endswith((b"\n", b"\r")) else None
        if lines and self._unfinished_line:
            lines[0] = b"".join([*self._unfinished_line, lines[0]])
            self._unfinished_line.clear()
        if rest:
            self._unfinished_line.append(rest)

        events = []
        for line in lines:
            field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
            if field == b"data":
                self._data_lines.append(value.removeprefix(b" "))
            elif not line:
                if data := b"\n".join(self._data_lines):
                    events.append(data)
                self._data_lines.clear()
        return events
