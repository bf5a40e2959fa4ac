"""Bytes that wait in a temporary file with no name."""

import io
import tempfile
import weakref
from typing import IO

_IN_MEMORY_BYTES = 2**19


class Spool:
    """Grows at its end, and is sliced like `bytes`. Its file is closed once nothing refers to it."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) if file is None else file  # noqa: SIM115
        self._size = self._file.seek(0, io.SEEK_END)
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> None:
        self._file.seek(self._size)
        self._size += self._file.write(data)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, end, _ = part.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(end - start, 0))
