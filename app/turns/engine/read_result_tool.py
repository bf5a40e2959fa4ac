"""The built-in tool with which the model reads a result that was cut, or a file."""

import asyncio
from collections.abc import Mapping, Sequence

from app.domain.json_types import Json
from app.evidence.logs.entries import entries_of
from app.evidence.logs.folding import fold
from app.helper_processes import TooCostly, run_apart
from app.llm.context.result_budget import result_chars
from app.llm.context.tokens import MOST_TOKENS_PER_CHAR, text_tokens
from app.llm.model import Model
from app.redaction.capping import JOURNAL_CHARS
from app.redaction.hygiene import CUT
from app.tools.admission import plain_description
from app.tools.catalogue import OWN_TOOLSET
from app.tools.tool import Call, Outcome, Preview, Text, Tool, Unreadable

READ_RESULT = "read_result"
_CONTEXT_CHARS = 200
_FOOTER_CHARS = 200
_FOLDED_CHARS = 16_000_000
_FOLD_SECONDS = 30

READ_RESULT_TOOL = Tool(
    name=READ_RESULT,
    toolset=OWN_TOOLSET,
    description="Read a text file, or more of an earlier result that was cut: page through it, search it, or fold it.",
    input_schema={
        "type": "object",
        "properties": {
            "tool_call_id": {"type": "string", "description": "The id named where the result was cut, or a file's id"},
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
    """A toolset of one read, which pages, searches or folds a result or a file of the same conversation."""

    name = OWN_TOOLSET
    instructions = ""
    unavailable = None

    def __init__(self, models: Mapping[str, Model]) -> None:
        self._models = models

    def tools(self) -> Sequence[Tool]:
        return (READ_RESULT_TOOL,)

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        return Preview(plain_description(tool.name, arguments), "read")

    async def plan(self, call: Call) -> None:
        return None

    async def call(self, call: Call) -> Outcome:
        model = self._models[call.model]
        room = max(result_chars(model) - _FOOTER_CHARS, _FOOTER_CHARS)
        offset, needle = int(call.arguments.get("offset", 0)), call.arguments.get("search")
        try:
            text = await call.texts.open(call.arguments["tool_call_id"])
            if call.arguments.get("patterns"):
                return Outcome("success", await _folded(text, call.tenant, needle or "", offset, page_tokens(model)))
            reading = _search(text, needle, offset, room) if needle else _page(text, offset, room)
            return Outcome("success", await reading)
        except Unreadable as error:
            return Outcome("failure", str(error))
        except TooCostly as error:
            return Outcome("failure", f"The text cannot be folded, as {error}. Search it instead.")


def page_tokens(model: Model) -> int:
    """The size of a result that is never cut when it is its step's only one."""
    return int(result_chars(model) * MOST_TOKENS_PER_CHAR)


async def _folded(text: Text, tenant: str, needle: str, skip: int, tokens: int) -> str:
    if text.chars <= JOURNAL_CHARS:
        return await asyncio.to_thread(_patterns, await _part(text, 0, text.chars), needle, skip, tokens)
    # What happened last matters most.
    start = max(text.chars - _FOLDED_CHARS, 0)
    lines = await _part(text, start, _FOLDED_CHARS)
    note = (
        f"[Only the lines from character {start} on are folded. Search to reach the earlier ones.]\n" if start else ""
    )
    lines = lines.partition("\n")[2] if start else lines
    return note + await run_apart(tenant, _FOLD_SECONDS, _patterns, lines, needle, skip, tokens - text_tokens(note))


def _patterns(text: str, needle: str, skip: int, tokens: int) -> str:
    entries = [entry for entry in entries_of(text.split("\n")) if needle.casefold() in entry.text.casefold()]
    if not entries:
        return "[No line has that text.]" if needle else "[The result has no lines.]"
    folded = fold(entries, tokens, skip=skip, size=text_tokens, advice="Go on with offset={skip}.")
    if skip >= folded.kinds:
        return f"[With patterns, offset counts kinds of line, and there are only {folded.kinds}.]"
    # Of some very long outputs only both ends are kept.
    return folded.text + ("\n[The result itself was cut, so lines are missing.]" if CUT.search(text) else "")


async def _part(text: Text, offset: int, chars: int) -> str:
    pieces = []
    async for piece in text.pieces(offset):
        pieces.append(piece[:chars])
        if (chars := chars - len(piece)) <= 0:
            break
    return "".join(pieces)


async def _page(text: Text, offset: int, room: int) -> str:
    if offset >= text.chars:
        return f"[The result has only {text.chars} characters.]"
    end = min(offset + room, text.chars)
    more = f" Go on with offset={end}." if end < text.chars else ""
    return f"{await _part(text, offset, room)}\n[Characters {offset} to {end} of {text.chars}.{more}]"


async def _search(text: Text, needle: str, offset: int, room: int) -> str:
    """Matching lines with their offsets, whatever the case. Of a long line, only the part around the match."""
    found: list[str] = []
    window, start, wanted = "", max(offset - _CONTEXT_CHARS, 0), _caseless(needle)
    async for piece in text.pieces(start):
        window += piece
        # A match that begins later is left for the next piece, which may hold its end or what follows it.
        settled = len(window) - (0 if start + len(window) >= text.chars else len(needle) + _CONTEXT_CHARS)
        caseless = _caseless(window)
        while 0 <= (at := caseless.find(wanted, offset - start)) < settled:
            end = at + len(needle)
            before = window[max(0, at - _CONTEXT_CHARS) : at].rpartition("\n")[2]
            after = window[end : end + _CONTEXT_CHARS].partition("\n")[0]
            line = f"{start + at - len(before)}: {before}{window[at:end]}{after}"
            room -= len(line) + 1
            if room < 0 and found:
                return "\n".join([*found, f"[There are more matches. Go on with offset={start + at}.]"])
            found.append(line)
            offset = start + end + len(after)
        offset = max(offset, start + settled)
        done = max(min(offset - start - _CONTEXT_CHARS, len(window)), 0)
        window, start = window[done:], start + done
    return "\n".join(found) or "[No line has that text.]"


def _caseless(text: str) -> str:
    """Unlike `casefold`, it keeps every character at its index."""
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")
