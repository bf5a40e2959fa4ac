"""The two tools with which a model finds and calls the tools that a large catalogue leaves off its list."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Container, Sequence

import orjson

from app.domain.json_types import Json
from app.tools.admission import plain_description
from app.tools.catalogue import OWN_TOOLSET, Entry
from app.tools.tool import NOTHING_FOUND, Call, InvalidArguments, Outcome, Preview, Tool

_PAGE = 5
_MOST_WORDS = 16
_SEARCHED_CHARS = 2_000
_WEIGHT_OF_NAME = 3
_INDEX_CHARS = 4_000
_WORD = re.compile(r"[^\W_]+")

_FIND = {
    "query": {"type": "string", "maxLength": 500, "description": "Keywords, a toolset, or a tool's exact name"},
    "offset": {"type": "integer", "minimum": 0, "description": "How many matches to skip"},
}
_CALL = {
    "name": {"type": "string", "description": "The tool's exact name"},
    "arguments": {"type": "object", "additionalProperties": True, "description": "As its parameters describe them"},
}


class ToolFinder:
    """A toolset of one turn, over the tools that this turn may use but is not shown."""

    name = OWN_TOOLSET
    unavailable = None

    def __init__(self, unlisted: Sequence[Entry], taken: Container[str]) -> None:
        self._unlisted = unlisted
        self.finding = _tool(
            "find_tools", "Search the tools that are not listed. Gives their parameters.", _FIND, taken
        )
        self.calling = _tool("call_tool", f"Call a tool that {self.finding.name} has described.", _CALL, taken)

    @property
    def instructions(self) -> str:
        by_toolset: dict[str, list[str]] = defaultdict(list)
        for entry in self._unlisted:
            by_toolset[entry.tool.toolset].append(entry.tool.name)
        share = _INDEX_CHARS // len(by_toolset)
        lines = (f"- {toolset} ({len(names)}): {_within(names, share)}" for toolset, names in by_toolset.items())
        return (
            f"You have {len(self._unlisted)} more tools than are listed. Look one up with {self.finding.name}, and "
            f"then call it with {self.calling.name}. Search before you say that something cannot be done. "
            "By toolset:\n" + "\n".join(lines)
        )

    def tools(self) -> Sequence[Tool]:
        return self.finding, self.calling

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        if tool is self.calling:
            # A call that names another tool has become a call to that tool before it is checked.
            raise InvalidArguments("`name` must be the name of another tool")
        return Preview(plain_description(tool.name, arguments), "read")

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        query, offset = call.arguments["query"].strip(), int(call.arguments.get("offset", 0))
        scores = self._scores(query)
        best = heapq.nlargest(offset + _PAGE, scores, key=scores.__getitem__)[offset:]
        if not best:
            return Outcome(
                "success", f"{NOTHING_FOUND} no {'further ' if offset else ''}unlisted tool has those words."
            )
        end = offset + len(best)
        more = f" Go on with offset={end}." if end < len(scores) else ""
        found = (orjson.dumps(self._unlisted[place].definition["function"]).decode() for place in best)
        return Outcome("success", "\n".join([f"Matches {offset + 1} to {end} of {len(scores)}.{more}", *found]))

    def _scores(self, query: str) -> dict[int, float]:
        """By a tool's place. A word counts for more the fewer tools have it, and more again in a name."""
        tools = [entry.tool for entry in self._unlisted]
        if exact := {place: 1.0 for place, tool in enumerate(tools) if tool.name == query}:
            return exact
        names = [f"{tool.toolset} {tool.name}".lower() for tool in tools]
        texts = [
            f"{name} {tool.description[:_SEARCHED_CHARS].lower()}" for name, tool in zip(names, tools, strict=True)
        ]
        scores: dict[int, float] = defaultdict(float)
        for word in _WORD.findall(query.lower())[:_MOST_WORDS] or [""]:
            stem = word.removesuffix("s") or word
            places = [place for place, text in enumerate(texts) if stem in text]
            for place in places:
                scores[place] += math.log(1 + len(tools) / len(places)) * (
                    _WEIGHT_OF_NAME if stem in names[place] else 1
                )
        return scores


def _tool(name: str, description: str, properties: Json, taken: Container[str]) -> Tool:
    """Its first property is required. It leaves a name to any other tool that has it."""
    while name in taken:
        name += "_"
    schema = {"type": "object", "properties": properties, "required": [*properties][:1], "additionalProperties": False}
    return Tool(name, OWN_TOOLSET, description, schema, effect="read")


def _within(names: list[str], chars: int) -> str:
    text = ", ".join(names)
    return text if len(text) <= chars else f"{text[:chars].rpartition(' ')[0]} ..."
