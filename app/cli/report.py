"""How `inquest check` prints what it finds."""

from typing import Literal

from app.redaction.hygiene import make_visible
from app.redaction.redactor import Redactor


class Report:
    """Prints each finding with its secrets hidden, and remembers whether any was a failure."""

    def __init__(self, redactor: Redactor) -> None:
        self.failed = False
        self._redactor = redactor

    def say(self, text: str) -> None:
        print(make_visible(self._redactor.hide(text)), flush=True)

    def line(self, mark: Literal["ok", "note", "FAIL"], subject: str, detail: str) -> None:
        self.failed |= mark == "FAIL"
        self.say(f"{mark:<5} {subject}: {detail}")
