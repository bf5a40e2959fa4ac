"""The `fetch_runbook` tool. It answers from the runbooks in memory, so no argument reaches the file system."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from app.domain.json_types import Json
from app.investigations.runbook_files import Runbook
from app.tools.tool import Call, InvalidArguments, Outcome, Preview, Tool

# Past this, the prompt lists names alone.
_LISTING_CHARS = 16_000
_SUGGESTIONS = 10

_FETCH = Tool(
    name="fetch_runbook",
    toolset="runbooks",
    description="Get the text of one of the operator's runbooks or skills.",
    input_schema={
        "type": "object",
        "properties": {"name": {"type": "string", "maxLength": 1000, "description": "Its name, as listed"}},
        "required": ["name"],
        "additionalProperties": False,
    },
    effect="read",
)


class Runbooks:
    """A toolset of one read, which gives the model a runbook by its name."""

    name = _FETCH.toolset
    unavailable = None

    def __init__(self, runbooks: Mapping[str, Runbook]) -> None:
        self._runbooks = runbooks
        listed = [runbook for runbook in runbooks.values() if not runbook.part_of]
        listing = "\n".join(f"- {runbook.name}: {runbook.description}" for runbook in listed)
        if len(listing) > _LISTING_CHARS:
            listing = "\n".join(f"- {runbook.name}" for runbook in listed)
        self.instructions = f"If one of these runbooks fits the problem, fetch it first and follow it.\n{listing}"

    def tools(self) -> Sequence[Tool]:
        return (_FETCH,)

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        name = arguments["name"]
        if name not in self._runbooks:
            nearest = get_close_matches(name, self._runbooks, _SUGGESTIONS, cutoff=0)
            raise InvalidArguments(f"No runbook has that name. The nearest are: {', '.join(nearest)}")
        return Preview(f"Fetch the runbook {name}", "read")

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        runbook = self._runbooks[call.arguments["name"]]
        pages = [page.name for page in self._runbooks.values() if page.part_of == runbook.name]
        more = f"\n\nFurther pages, for fetch_runbook: {', '.join(pages)}" if pages else ""
        return Outcome("success", runbook.text + more, runbook=runbook.part_of or runbook.name)
