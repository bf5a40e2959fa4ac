"""The tools of one moment, by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from app.domain.json_schemas import Validator, compile_schema
from app.domain.json_types import Json
from app.tools.tool import Tool, Toolset


@dataclass(frozen=True)
class Entry:
    tool: Tool
    # None for a tool that the client runs.
    toolset: Toolset | None

    @cached_property
    def validator(self) -> Validator:
        return compile_schema(self.tool.input_schema)

    @cached_property
    def definition(self) -> Json:
        """As the model is shown it."""
        parameters = self.tool.model_schema or self.tool.input_schema
        function = {"name": self.tool.name, "description": self.tool.description, "parameters": parameters}
        return {"type": "function", "function": function}


class Catalogue:
    def __init__(self, toolsets: Sequence[Toolset]) -> None:
        self.toolsets = toolsets
        self._entries: dict[Tool, Entry] = {}
        self._by_name: dict[str, Entry] = {}

    def current(self) -> dict[str, Entry]:
        """The same object until a toolset's list changes. Entries, with their validators, last as their tools do."""
        listed = {tool: toolset for toolset in self.toolsets for tool in toolset.tools()}
        if listed.keys() != self._entries.keys():
            self._entries = {tool: self._entries.get(tool) or Entry(tool, owner) for tool, owner in listed.items()}
            self._by_name = {tool.name: entry for tool, entry in self._entries.items()}
        return self._by_name


def client_entry(definition: Json) -> Entry:
    """From an OpenAI function definition. It counts as a read, since the server changes nothing for it."""
    function = definition["function"]
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    return Entry(Tool(function["name"], "client", function.get("description") or "", schema, effect="read"), None)
