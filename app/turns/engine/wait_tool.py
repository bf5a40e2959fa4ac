"""The built-in tool with which the model lets a change take effect before it looks again."""

from collections.abc import Sequence

from app.domain.json_types import Json
from app.domain.records import Attempt
from app.tools.catalogue import OWN_TOOLSET
from app.tools.tool import Call, Outcome, Preview, Tool

_TOOL = Tool(
    name="wait",
    toolset=OWN_TOOLSET,
    description=(
        "Let time pass, such as for a change to take effect before you check it. "
        "Calls listed after this one run once it is over."
    ),
    input_schema={
        "type": "object",
        "properties": {"seconds": {"type": "number", "minimum": 0, "maximum": 3_600}},
        "required": ["seconds"],
        "additionalProperties": False,
    },
    effect="read",
    serves_writes=True,
)


def is_wait(attempt: Attempt) -> bool:
    """Whether this is the built-in `wait`. It goes by the fingerprint, as an operator's tool may have that name."""
    return attempt.fingerprint == _TOOL.fingerprint


class WaitTool:
    """Offers `wait`. The engine does the waiting, by putting the turn back in the queue until the time is up."""

    name = _TOOL.toolset
    instructions = ""
    unavailable = None

    def tools(self) -> Sequence[Tool]:
        return (_TOOL,)

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        return Preview(f"Wait {arguments['seconds']:g} s", "read")

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        raise LookupError("wait is never called")
