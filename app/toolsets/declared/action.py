"""What the kinds of declared tool have in common."""

from typing import Protocol

from app.domain.json_types import Json
from app.tools.tool import Call, Outcome


class Action(Protocol):
    """What one tool, or its plan, does. Each method raises UnusableValue for arguments that it cannot use."""

    @property
    def schema(self) -> Json: ...

    @property
    def description(self) -> str: ...

    @property
    def definition(self) -> object:
        """JSON of everything besides the arguments that decides what a call does."""

    def describe(self, arguments: Json) -> str: ...

    def address(self, arguments: Json) -> str | None:
        """Where the call goes, if that can be told."""

    async def run(self, arguments: Json, call: Call) -> Outcome: ...
