"""The built-in tool with which the model reads the journal's copy of a result that was cut."""

import asyncio
import re
from collections.abc import Mapping, Sequence

from app.domain.callers import Scope
from app.domain.json_types import Json
from app.domain.queries import JournalFilter
from app.domain.records import attempt_id
from app.evidence.logs.entries import entries_of
from app.evidence.logs.folding import fold
from app.llm.context.result_budget import result_chars
from app.llm.context.tokens import MOST_TOKENS_PER_CHAR, text_tokens
from app.llm.model import Model
from app.redaction.hygiene import CUT
from app.store import attempts
from app.store.database import Database, patiently
from app.tools.admission import plain_description
from app.tools.catalogue import OWN_TOOLSET
from app.tools.tool import Call, Outcome, Preview, Tool

READ_RESULT = "read_result"
_CONTEXT_CHARS = 200
_FOOTER_CHARS = 200

READ_RESULT_TOOL = Tool(
    name=READ_RESULT,
    toolset=OWN_TOOLSET,
    description="Read more of an earlier tool result that was cut: page through it, search it, or fold it.",
    input_schema={
        "type": "object",
        "properties": {
            "tool_call_id": {"type": "string", "description": "The id named where the result was cut"},
            "offset": {"type": "integer", "minimum": 0, "description": "The character, or pattern, to start from"},
            "search": {"type": "string", "maxLength": 500, "description": "Show only lines with this text"},
            "patterns": {"type": "boolean", "description": "Show each kind of line once, severe and rare first"},
        },
        "required": ["tool_call_id"],
        "additionalProperties": False,
    },
    effect="read",
)


class ReadResultTool:
    """A toolset of one read, which pages, searches or folds an earlier result of the same conversation."""

    name = OWN_TOOLSET
    instructions = ""
    unavailable = None

    def __init__(self, database: Database, models: Mapping[str, Model]) -> None:
        self._database = database
        self._models = models

    def tools(self) -> Sequence[Tool]:
        return (READ_RESULT_TOOL,)

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        return Preview(plain_description(tool.name, arguments), "read")

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        wanted = JournalFilter(id=attempt_id(call.arguments["tool_call_id"]), conversation_id=call.conversation_id)
        attempt = await patiently(lambda: attempts.find(self._database, Scope(call.tenant), wanted))
        if attempt is None or attempt.result is None:
            return Outcome("failure", "This conversation has no such result. Use the id named where it was cut.")
        room = max(result_chars(self._models[call.model]) - _FOOTER_CHARS, _FOOTER_CHARS)
        offset, needle = int(call.arguments.get("offset", 0)), call.arguments.get("search")
        text = attempt.result
        if call.arguments.get("patterns"):
            tokens = page_tokens(self._models[call.model])
            return Outcome("success", await asyncio.to_thread(_patterns, text, needle or "", offset, tokens))
        return Outcome("success", _search(text, needle, offset, room) if needle else _page(text, offset, room))


def page_tokens(model: Model) -> int:
    """The size of a result that is never cut when it is its step's only one."""
    return int(result_chars(model) * MOST_TOKENS_PER_CHAR)


def _patterns(text: str, needle: str, skip: int, tokens: int) -> str:
    entries = [entry for entry in entries_of(text.split("\n")) if needle.casefold() in entry.text.casefold()]
    if not entries:
        return "[No line has that text.]" if needle else "[The result has no lines.]"
    folded = fold(entries, tokens, skip=skip, size=text_tokens, advice="Go on with offset={skip}.")
    if skip >= folded.kinds:
        return f"[With patterns, offset counts kinds of line, and there are only {folded.kinds}.]"
    # The journal keeps only both ends of a very long output.
    return folded.text + ("\n[The result itself was cut, so lines are missing.]" if CUT.search(text) else "")


def _page(text: str, offset: int, room: int) -> str:
    if offset >= len(text):
        return f"[The result has only {len(text)} characters.]"
    end = min(offset + room, len(text))
    more = f" Go on with offset={end}." if end < len(text) else ""
    return f"{text[offset:end]}\n[Characters {offset} to {end} of {len(text)}.{more}]"


def _search(text: str, needle: str, offset: int, room: int) -> str:
    """Matching lines with their offsets, whatever the case. Of a long line, only the part around the match."""
    pattern = re.compile(re.escape(needle), re.IGNORECASE)
    found: list[str] = []
    while match := pattern.search(text, min(offset, len(text))):
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + _CONTEXT_CHARS].partition("\n")[0]
        line = f"{match.start() - len(before)}: {before}{match[0]}{after}"
        room -= len(line) + 1
        if room < 0 and found:
            return "\n".join([*found, f"[There are more matches. Go on with offset={match.start()}.]"])
        found.append(line)
        offset = match.end() + len(after)
    return "\n".join(found) or "[No line has that text.]"
