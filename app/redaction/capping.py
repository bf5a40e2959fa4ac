"""Caps output while it is read, so that memory stays flat whatever a tool returns."""

JOURNAL_CHARS = 400_000
_HALF_BYTES = JOURNAL_CHARS // 2 - 100


class CappedOutput:
    """Keeps the head and the tail of a stream of bytes."""

    def __init__(self, half_bytes: int = _HALF_BYTES) -> None:
        self._half = half_bytes
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[max(room, len(chunk) - self._half) :]
        del self._tail[: -self._half]

    @property
    def omitted(self) -> int:
        return self._size - len(self._head) - len(self._tail)

    def text(self, encoding: str = "utf-8") -> str:
        if not self.omitted:
            return (self._head + self._tail).decode(encoding, "replace")
        head, tail = self._head.decode(encoding, "replace"), self._tail.decode(encoding, "replace")
        return head + omission(self.omitted) + tail


def omission(size: int) -> str:
    return f"\n[... {size:,} bytes omitted ...]\n"


def was_capped(text: str) -> bool:
    """Quick enough for the event loop on tens of megabytes, as a regex is not."""
    return " bytes omitted ...]\n" in text
