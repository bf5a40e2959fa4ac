"""Keeps a turn's history within its model's window."""

from dataclasses import replace

from sqlalchemy import RowMapping

from app.domain import events
from app.llm.context.compaction import compact
from app.llm.context.tokens import new_message, request_tokens
from app.llm.model import Message, Model, Request
from app.store import attempts
from app.store.database import Database, patiently
from app.turns.engine import budgets, observing
from app.turns.engine.attachments import with_attachments
from app.turns.engine.state import TurnState


async def compact_history(
    database: Database, state: TurnState, model: Model, request: Request, *, harder: bool
) -> None:
    """The stored messages stay whole; only what the model is sent shrinks."""
    turn = state.turn
    writes = await patiently(lambda: attempts.writes_of(database, turn.conversation_id, state.scope))
    whole = replace(request, messages=state.history)
    compacted = await compact(model, whole, question=_question(state), writes=[*map(_record, writes)], harder=harder)
    if compacted.usage:
        budgets.spend(state.turn.progress, compacted.usage)
        observing.spent(model.name, compacted.usage)
    if compacted.messages == state.history:
        return
    state.compact(compacted.messages)
    # What the model has seen is gone from its view, so looking again is no longer a loop.
    state.turn.progress.repeats = {}
    state.turn.progress.result_was_cut = True
    sizes = events.CompactionMetadata(
        initial_tokens=request_tokens(whole), compacted_tokens=request_tokens(replace(whole, messages=state.history))
    )
    state.emit(events.HistoryCompacted(metadata=sizes))


def _question(state: TurnState) -> Message:
    """The turn's question as it was stored, since that message may carry images."""
    for message in reversed(state.history):
        content = message.body.get("content")
        if isinstance(content, list) and content and content[0].get("text") == state.turn.ask:
            return message
    return new_message(with_attachments({"role": "user", "content": state.turn.ask}, state.turn.options.attached))


def _record(write: RowMapping) -> str:
    line = f"{write['tool_name']} {write['arguments']} ({write['tool_call_id']}): {write['status']}"
    if settlement := write["settlement"]:
        line += (
            "; a person found that it happened" if settlement["happened"] else "; a person found that it did not happen"
        )
    return line
