"""Gives the model a result of many similar lines as its kinds of line. The journal keeps the whole text."""

import asyncio
from collections.abc import Sequence

from app.domain.records import Attempt
from app.evidence.logs.entries import entries_of
from app.evidence.logs.folding import fold
from app.llm.context.tokens import text_tokens
from app.llm.model import Model
from app.turns.engine.read_result_tool import READ_RESULT, page_tokens

_FEWEST_ENTRIES = 300
_FEWEST_CHARS = 8_000
_ENTRIES_PER_KIND = 4
# Both ends stay as they are: a table's heading, and what happened last.
_HEAD_CHARS, _TAIL_CHARS = 500, 1_000


async def fold_results(batch: Sequence[Attempt], model: Model) -> dict[str, str]:
    """By `tool_call_id`, the texts that stand in for results."""
    long = {attempt.tool_call_id: attempt.result or "" for attempt in batch if _may_be_folded(attempt)}
    folds = {}
    for call_id, text in long.items():
        if folded := await asyncio.to_thread(_folded, call_id, text, page_tokens(model), len(long)):
            folds[call_id] = folded
    return folds


def _may_be_folded(attempt: Attempt) -> bool:
    """A page, or a call that says whether it wants patterns, is already what the model asked for."""
    text = attempt.result or ""
    has_chosen = attempt.tool_name == READ_RESULT or "patterns" in (attempt.arguments or {})
    return not has_chosen and len(text) >= _FEWEST_CHARS and text.count("\n") >= _FEWEST_ENTRIES


def _folded(call_id: str, text: str, room: int, sharing: int) -> str | None:
    """A log is folded if no kind is lost by it. Anything else of similar lines only if it would be cut anyway."""
    entries = entries_of(text.split("\n"))
    is_log = 2 * sum(bool(entry.time) for entry in entries) > len(entries)
    # The lines of JSON or YAML mean little out of their order.
    is_document = 2 * sum(entry.lines[0][0].isspace() for entry in entries) > len(entries)
    would_be_cut = text_tokens(text) > room
    if len(entries) < _FEWEST_ENTRIES or not (is_log or (would_be_cut and not is_document)):
        return None
    head, tail = text[:_HEAD_CHARS].rpartition("\n")[0], text[-_TAIL_CHARS:].partition("\n")[2]
    mark = (
        "[... truncated: similar lines are folded, so their values and order are left out. Page or search them with "
        f'read_result(tool_call_id="{call_id}", offset={len(head)}) ...]'
    )
    advice = f'See them with read_result(tool_call_id="{call_id}", patterns=true).'
    room = room // sharing - text_tokens(head + mark + tail)
    folded = fold(entries, room, size=text_tokens, advice=advice)
    if folded.kinds * _ENTRIES_PER_KIND > len(entries) or (folded.left_out and not would_be_cut):
        return None
    return "\n".join(filter(None, [head, mark, folded.text, tail and f"[The result ends:]\n{tail}"]))
