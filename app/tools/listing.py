"""Chooses which of a turn's tools its requests list, when there are too many to list them all.

The rest are found and called through `tool_finder`. The list thus stays the same from step to step, which keeps the
provider's cache, and nothing about it needs storing. Only the model sees the detour: admission, the journal and
clients get each call under its real name.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import orjson

from app.domain.json_types import Json
from app.llm.model import Message, ProposedCall
from app.llm.stream.arguments import ArgumentParser
from app.tools.admission import Admission
from app.tools.catalogue import OWN_TOOLSET, Entry
from app.tools.tool_finder import ToolFinder

_MOST_SHARE_OF_ROOM = 1 / 3
_FINDER_TOOLS = 2


@dataclass(frozen=True)
class Listing:
    """The tools that a turn's requests list, and the policy for those and all its others."""

    admission: Admission
    listed: Sequence[Entry]
    # None if every tool is listed.
    finder: ToolFinder | None = None

    @cached_property
    def definitions(self) -> list[Json]:
        return [entry.definition for entry in self.listed]

    def as_meant(self, calls: Sequence[ProposedCall]) -> Sequence[ProposedCall]:
        """Each call through the finder as a call to the tool that it names. A malformed one is left for admission."""
        if not self.finder:
            return calls
        parser, detour = ArgumentParser(), self.finder.calling.name
        return [_unwrapped(call, parser) if call.name == detour else call for call in calls]

    def as_written(self, history: Sequence[Message]) -> Sequence[Message]:
        """The history with each call to an unlisted tool in the form that the model must use for the next one."""
        if not self.finder:
            return history
        names, detour = {entry.tool.name for entry in self.listed}, self.finder.calling.name

        def written(calls: list[Json]) -> list[Json]:
            return [call if call["function"]["name"] in names else _wrapped(call, detour) for call in calls]

        return [
            replace(message, body=message.body | {"tool_calls": written(calls)})
            if (calls := message.body.get("tool_calls"))
            else message
            for message in history
        ]


def list_tools(admission: Admission, *, most: int, room: int, forced: str | None = None) -> Listing:
    """`room` is the tokens that a prompt may take, and `forced` the tool that the request's `tool_choice` names."""
    offered, tokens = admission.offered, int(room * _MOST_SHARE_OF_ROOM)
    if len(offered) <= most and sum(entry.tokens for entry in offered) <= tokens:
        return Listing(admission, offered)
    core = _core(offered, most - _FINDER_TOOLS, tokens, forced)
    if len(core) == len(offered):
        return Listing(admission, offered)
    finder = ToolFinder([entry for entry in offered if entry.tool.name not in core], admission.entries)
    own = {tool.name: [Entry(tool, finder)] for tool in finder.tools()}
    # The finder shows only what the lists already allow, so it needs no place on them.
    lists = replace(admission.lists, always_allowed=[*admission.lists.always_allowed, *own])
    listed = [*(entry for entry in offered if entry.tool.name in core), *(entries[0] for entries in own.values())]
    return Listing(replace(admission, entries={**admission.entries, **own}, lists=lists), listed, finder)


def _core(offered: Sequence[Entry], most: int, tokens: int, forced: str | None) -> set[str]:
    """The tools that must be listed, and then each toolset that still fits whole: the client's, then in their order."""
    always = [entry for entry in offered if entry.tool.toolset == OWN_TOOLSET or entry.tool.name == forced]
    core = {entry.tool.name for entry in always}
    tokens -= sum(entry.tokens for entry in always)
    by_toolset: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(offered, key=lambda entry: entry.toolset is not None):
        if entry.tool.name not in core:
            by_toolset[entry.tool.toolset].append(entry)
    for entries in by_toolset.values():
        size = sum(entry.tokens for entry in entries)
        if len(core) + len(entries) <= most and size <= tokens:
            core.update(entry.tool.name for entry in entries)
            tokens -= size
    return core


def _unwrapped(call: ProposedCall, parser: ArgumentParser) -> ProposedCall:
    outer = call.arguments or {}
    name, arguments = outer.get("name"), outer.get("arguments")
    if isinstance(arguments, str):
        arguments = parser.parse(arguments)
    elif arguments is None:
        arguments = {}
    is_clear = isinstance(name, str) and isinstance(arguments, dict) and outer.keys() <= {"name", "arguments"}
    return replace(call, name=str(name), arguments=arguments) if is_clear else call


def _wrapped(call: Json, detour: str) -> Json:
    function = call["function"]
    arguments = orjson.dumps({"name": function["name"], "arguments": orjson.Fragment(function["arguments"])})
    return call | {"function": {"name": detour, "arguments": arguments.decode()}}
