"""Looks up a turn's tools by name, and offers the instances of one toolset as one set of tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import is_not
from typing import Protocol

from app.domain.json_schemas import Validator, compile_schema, quickly_checked_chars
from app.domain.json_types import Json
from app.llm.context.tokens import schema_tokens
from app.tools.tool import Tool, Toolset

# The argument that chooses among several instances of a built-in toolset.
INSTANCE = "instance"
# The toolset of the tools that serve the loop itself, such as `read_result`.
OWN_TOOLSET = "inquest"


@dataclass(frozen=True)
class Entry:
    """A tool, with the toolset that runs it."""

    tool: Tool
    # None for a tool that the client runs.
    toolset: Toolset | None

    @cached_property
    def validator(self) -> Validator:
        return compile_schema(self.tool.input_schema)

    @cached_property
    def quickly_checked_chars(self) -> int:
        is_operators = self.toolset is not None and not (self.tool.stored_host or self.tool.runner)
        return quickly_checked_chars(self.tool.input_schema, is_operators=is_operators)

    @cached_property
    def definition(self) -> Json:
        """As the model is shown it."""
        parameters = self.tool.model_schema or self.tool.input_schema
        function = {"name": self.tool.name, "description": self.tool.description, "parameters": parameters}
        return {"type": "function", "function": function}

    @cached_property
    def tokens(self) -> int:
        return schema_tokens(self.definition)


# By the tool's name. A name has several entries only where instances of one toolset share it.
Entries = Mapping[str, Sequence[Entry]]


class ToolsetSource(Protocol):
    """Toolsets from outside the config, which depend on who asks and can change at any time."""

    async def toolsets_for(self, tenant: str, caller: str) -> Sequence[Toolset]:
        """Asked before each of a turn's advances. A toolset that has not changed comes back as the same object."""


class Catalogue:
    """The toolsets that a turn can draw on."""

    def __init__(self, toolsets: Sequence[Toolset]) -> None:
        self.toolsets = toolsets
        self._entries: dict[Tool, Entry] = {}
        self._by_name: dict[str, list[Entry]] = {}

    def current(self) -> Entries:
        """The same object until a toolset's list changes. Entries, with their validators, last as their tools do."""
        listed = {tool: toolset for toolset in self.toolsets for tool in toolset.tools()}
        if listed.keys() != self._entries.keys():
            self._entries = {tool: self._entries.get(tool) or Entry(tool, owner) for tool, owner in listed.items()}
            self._by_name = {}
            taken = {tool.name for tool in listed if not tool.serves_writes}
            for tool, entry in self._entries.items():
                if not (tool.serves_writes and tool.name in taken):
                    self._by_name.setdefault(tool.name, []).append(entry)
        return self._by_name

    async def refresh(self) -> None:
        """Asks its sources again, if it has any."""

    def fingerprints(self) -> set[str]:
        return {entry.tool.fingerprint for entries in self.current().values() for entry in entries}


class _CallersCatalogue(Catalogue):
    """The config's toolsets, then each source's. A name stays with the first of them that has it."""

    def __init__(self, configured: Catalogue, sources: Sequence[ToolsetSource], tenant: str, caller: str) -> None:
        super().__init__(configured.toolsets)
        self._sources = sources
        self._tenant, self._caller = tenant, caller
        self._layers = [configured, *(Catalogue([]) for _ in sources)]
        self._merged_from: list[Entries] = []

    async def refresh(self) -> None:
        for source, layer in zip(self._sources, self._layers[1:], strict=True):
            layer.toolsets = await source.toolsets_for(self._tenant, self._caller)
        self.toolsets = [toolset for layer in self._layers for toolset in layer.toolsets]

    def current(self) -> Entries:
        layers = [layer.current() for layer in self._layers]
        if not self._merged_from or any(map(is_not, layers, self._merged_from)):
            self._merged_from, self._by_name = layers, {}
            for layer in layers:
                for name, entries in layer.items():
                    self._by_name.setdefault(name, list(entries))
        return self._by_name


class Toolsets:
    """Where a turn gets its tools: from the config, which gives everyone the same, and from further sources."""

    def __init__(self, configured: Sequence[Toolset], sources: Sequence[ToolsetSource] = ()) -> None:
        self.configured = Catalogue(configured)
        self._sources = sources

    async def for_turn(self, tenant: str, caller: str) -> Catalogue:
        if not self._sources:
            return self.configured
        catalogue = _CallersCatalogue(self.configured, self._sources, tenant, caller)
        await catalogue.refresh()
        return catalogue


def with_instances(tool: Tool, names: Sequence[str]) -> Tool:
    """The tool with a required `instance`, which is one of `names`."""
    choice = {"type": "string", "enum": list(names), "description": "Which of the configured systems to use"}

    def extended(schema: Json) -> Json:
        properties = {INSTANCE: choice} | {
            name: part for name, part in schema["properties"].items() if name != INSTANCE
        }
        return schema | {"properties": properties, "required": list(dict.fromkeys([INSTANCE, *schema["required"]]))}

    model_schema = tool.model_schema and extended(tool.model_schema)
    return replace(tool, input_schema=extended(tool.input_schema), model_schema=model_schema)


def as_one(entries: Sequence[Entry]) -> Entry:
    """How the entries of one name are offered. A call is checked against its instance's own entry, never this one."""
    first = entries[0]
    if first.tool.instance_of is None:
        return first
    tool = with_instances(first.tool, [entry.tool.toolset for entry in entries])
    tags = tuple(tag for tag in tool.tags if all(tag in entry.tool.tags for entry in entries))
    return Entry(replace(tool, toolset=first.tool.instance_of, tags=tags), first.toolset)


def with_client_tools(served: Entries, definitions: Sequence[Json]) -> Entries:
    """A client's tool never takes the place of one of the server's, other than of one that yields."""
    entries = dict(served)
    for entry in map(_client_entry, definitions):
        if all(other.tool.serves_writes for other in served.get(entry.tool.name, ())):
            entries[entry.tool.name] = [entry]
    return entries


def _client_entry(definition: Json) -> Entry:
    """From an OpenAI function definition. It counts as a read, since the server changes nothing for it."""
    function = definition["function"]
    schema = function.get("parameters") or {"type": "object", "properties": {}}
    return Entry(Tool(function["name"], "client", function.get("description") or "", schema, effect="read"), None)
