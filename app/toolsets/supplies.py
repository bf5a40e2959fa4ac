"""What a declared toolset is given from outside, so that it reaches for nothing by itself."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from app.redaction.redactor import Redactor
from app.toolsets.http_client import HttpClient


@dataclass(frozen=True)
class Supplies:
    """The values that its templates and scripts may read, and the means to send requests and to hide secrets."""

    variables: Mapping[str, str]
    redactor: Redactor
    http_client: HttpClient
    # For an author who is not the operator: slots that all their reply filters share, and a limit on what is rendered.
    filter_slots: asyncio.Semaphore | None = None
    most_argument_bytes: int | None = None

    def variables_named(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.variables[name] for name in names if name in self.variables}
