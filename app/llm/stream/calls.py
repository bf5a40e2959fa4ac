"""Joins streamed fragments into tool calls: by id, then by index, then to the last open call."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from app.domain.encoding import storable
from app.domain.json_types import Json
from app.llm.faults import Fault
from app.llm.model import ProposedCall
from app.llm.property_names import arguments_with, real_names_in
from app.llm.stream.arguments import MOST_ARGUMENT_CHARS, ArgumentParser, unwrap

MOST_CALLS = 1_000

_STATE_FIELDS = ("extra_content", "provider_specific_fields")
_NAME_CHARS = 256
# `_is_whole` parses all of a call's text. Without this limit on a reply, a stream could make that cost quadratic.
_MOST_PROBED_CHARS = 4_000_000


@dataclass
class _Draft:
    """A tool call whose fragments are still arriving."""

    id: str | None
    index: int | None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    # Its name came again after some of its arguments, which may announce another call.
    named_again: bool = False


class CallAssembler:
    """Collects the tool calls of one reply."""

    def __init__(self, tools: Sequence[Json]) -> None:
        self._tools = tools
        self._drafts: list[_Draft] = []
        self._by_id: dict[str | None, _Draft] = {}
        self._by_index: dict[int | None, _Draft] = {}
        self._prober = ArgumentParser()
        self._probed_chars = 0

    @property
    def begun(self) -> bool:
        return bool(self._drafts)

    def feed(self, fragment: Json) -> int:
        """Returns how many characters it took."""
        function = fragment.get("function") or {}
        call_id = str(fragment["id"]) if fragment.get("id") else None
        index, name, text = fragment.get("index"), str(function.get("name") or ""), function.get("arguments")
        if not isinstance(text, str):
            text = "" if text is None else json.dumps(text, ensure_ascii=False)

        draft = self._find(call_id, index, name, text) or self._open(call_id, index)
        draft.named_again = bool(draft.pieces) and (draft.named_again or bool(name))
        if text.lstrip().startswith("{") and self._is_whole(draft):
            before = "".join(draft.pieces)
            is_same_call = bool(call_id) or not draft.named_again
            if is_same_call and before in ("{}", text):
                # A placeholder came first, or the whole call has come again.
                draft.pieces.clear()
            elif draft.named_again:
                name = name or draft.name
                draft = self._open(call_id or draft.id, index)
        if name != draft.name:
            draft.name = (draft.name + name)[:_NAME_CHARS]
        if text:
            draft.pieces.append(text)
        if call_id and not draft.id:
            draft.id, self._by_id[call_id] = call_id, draft
        state = {key: fragment[key] for key in _STATE_FIELDS if fragment.get(key)}
        draft.state |= state
        return len(text) + len(call_id or "") + (len(repr(state)) if state else 0)

    def _is_whole(self, draft: _Draft) -> bool:
        if self._probed_chars > _MOST_PROBED_CHARS or not draft.pieces or not draft.pieces[-1].rstrip().endswith("}"):
            return False
        text = "".join(draft.pieces)
        self._probed_chars += len(text)
        return self._prober.parse(_paired(text)) is not None

    def _find(self, call_id: str | None, index: int | None, name: str, text: str) -> _Draft | None:
        at_index = self._by_index.get(index) if index is not None else None
        last = self._drafts[-1] if self._drafts else None
        could_open = bool(name) and text.lstrip()[:1] in ("", "{")
        if call_id and (with_id := self._by_id.get(call_id)):
            if at_index and at_index.id == call_id:
                draft = at_index
            elif could_open and index is not None and with_id.index is not None:
                return None  # One id serves several calls.
            else:
                draft = with_id
        elif call_id and name:
            # A new id with a name opens a call, unless the one at its index is plainly unfinished.
            unfinished = at_index and (not at_index.name or not could_open or not (at_index.id or at_index.pieces))
            if not at_index or not unfinished:
                return None
            draft = at_index
        elif at_index:
            draft = at_index
        elif not last or (index is not None and (could_open or call_id)):
            return None
        else:
            draft = last
        is_other_tool = name and draft.name and name != draft.name and not self._continues_name(draft, name)
        return None if is_other_tool else draft

    def _continues_name(self, draft: _Draft, more: str) -> bool:
        return not draft.pieces and draft.name + more in self._beginnings_of_names

    @cached_property
    def _beginnings_of_names(self) -> set[str]:
        names = (tool["function"]["name"] for tool in self._tools)
        return {name[: end + 1] for name in names for end in range(len(name))}

    def _open(self, call_id: str | None, index: int | None) -> _Draft:
        if len(self._drafts) == MOST_CALLS:
            raise Fault(f"the reply holds more than {MOST_CALLS} tool calls")
        draft = self._by_id[call_id] = self._by_index[index] = _Draft(call_id, index)
        self._drafts.append(draft)
        return draft

    def finish(self, *, hit_limit: bool) -> tuple[list[ProposedCall], list[Json]]:
        """The calls, and for each what its provider needs back."""
        drafts = [draft for draft in self._drafts if draft.name or draft.pieces]
        called = {draft.name for draft in drafts}
        functions = {name: tool["function"] for tool in self._tools if (name := tool["function"]["name"]) in called}
        real_names = {name: real_names_in(function) for name, function in functions.items()}
        calls, parser = [], ArgumentParser()
        for draft in drafts:
            text = _paired("".join(draft.pieces))
            arguments = parser.parse(text)
            # The limit may also fall between the last call's name and its arguments.
            truncated = hit_limit and (arguments is None or (not arguments and draft is drafts[-1]))
            if arguments and draft.name in functions:
                arguments = arguments_with(unwrap(arguments, functions[draft.name]), real_names[draft.name])
            calls.append(
                ProposedCall(
                    provider_id=draft.id and storable(draft.id),
                    name=storable(draft.name),
                    arguments=None if truncated else arguments,
                    # Text that could be parsed can be stored as it is.
                    raw_arguments=storable(text[:MOST_ARGUMENT_CHARS]) if arguments is None else text,
                    truncated=truncated,
                )
            )
        return calls, [{"id": draft.id, **draft.state} for draft in drafts]


def _paired(text: str) -> str:
    """Joins a surrogate pair that was split over two fragments."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
