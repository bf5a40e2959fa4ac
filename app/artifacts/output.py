"""Keeps a command's or a server's output whole, beside the capped text that is its result."""

from dataclasses import replace

from app.artifacts.kinds import HEAD_BYTES, kind_of, name_for
from app.artifacts.spool import Spool
from app.domain.files import MAX_FILE_BYTES, TOO_LARGE, File
from app.redaction.capping import JOURNAL_CHARS, CappedOutput, omission
from app.tools.tool import Outcome

# Leaves room for the end of an output that is too long even for a file.
_SPOOLED_BYTES = MAX_FILE_BYTES - JOURNAL_CHARS


class WholeOutput(CappedOutput):
    """Also spools what it is fed, up to the size of a file."""

    def __init__(self) -> None:
        super().__init__()
        self._spool: Spool | None = Spool()

    def feed(self, chunk: bytes) -> None:
        super().feed(chunk)
        if self._spool is not None:
            self._append(chunk[: max(_SPOOLED_BYTES - len(self._spool), 0)])

    def completing(self, outcome: Outcome, name: str = "", media_type: str | None = "text/plain") -> Outcome:
        """Adds what the outcome's text cannot hold. Output that is no text becomes a file instead of it."""
        kind = kind_of(bytes(self._head[:HEAD_BYTES]), name, media_type)
        is_binary = kind.encoding is None
        if not self.omitted and not is_binary:
            return outcome
        missing = self._size - len(self._spool or b"")
        is_whole = missing <= len(self._tail)
        if missing:
            mark = b"" if is_whole else omission(missing - len(self._tail)).encode(kind.encoding or "ascii")
            self._append(mark + bytes(self._tail[-missing:]))
        if not is_binary:
            return outcome if self._spool is None else replace(outcome, whole=File("", self._spool, media_type))
        if outcome.kind != "success":
            return outcome
        if self._spool is None or not is_whole:
            cause = "the disk had no room for it" if self._spool is None else f"it is {TOO_LARGE}"
            return replace(outcome, text=f"[The output is {kind.media_type}, and was not kept: {cause}.]")
        claimed = None if media_type == "text/plain" else media_type
        file = File(name or name_for("output", kind.media_type), self._spool, claimed)
        return replace(outcome, text="", files=(file,))

    def _append(self, data: bytes) -> None:
        try:
            if self._spool is not None:
                self._spool.append(data)
        except OSError:
            # The call goes on, and its result says where it is cut.
            self._spool = None
