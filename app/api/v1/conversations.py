from dataclasses import replace
from datetime import datetime
from uuid import UUID

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import RowMapping

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentDatabase, CurrentTurns, Page, PageWindow, page_of
from app.domain.callers import Caller
from app.domain.errors import ConversationBusy, NotFound
from app.domain.json_types import Json
from app.domain.records import TurnStatus
from app.store import conversations
from app.store.database import Database
from app.store.turns import of_conversation
from app.turns.engine.state import TurnState
from app.turns.views import TurnView, view

router = APIRouter(prefix="/v1/conversations", tags=["conversations"])


class LatestTurn(BaseModel):
    id: UUID
    status: TurnStatus


class ConversationSummary(BaseModel):
    id: UUID
    title: str
    requested_by: str
    created_at: datetime
    updated_at: datetime
    latest_turn: LatestTurn


class Conversation(ConversationSummary):
    messages: list[Json] = Field(description="In OpenAI's chat shape, whole even after compaction.")
    turns: list[TurnView]


def _summary(row: RowMapping) -> Json:
    return {**row, "latest_turn": {"id": row["turn_id"], "status": row["turn_status"]}}


async def _visible(database: Database, caller: Caller, conversation_id: UUID) -> Json:
    if row := await conversations.summary(database, caller.scope, conversation_id):
        return _summary(row)
    raise NotFound("No such conversation")


@router.get("", response_model=Page[ConversationSummary])
async def list_conversations(caller: CurrentCaller, database: CurrentDatabase, window: PageWindow) -> Json:
    """Newest first."""
    rows, cursor = await conversations.summaries(database, caller.scope, replace(window, descending=True))
    return page_of([*map(_summary, rows)], cursor)


@router.get("/{conversation_id}", response_model=Conversation)
async def get_conversation(
    conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns, messages: bool = True
) -> Json:
    """With `messages=false`, that list is left empty."""
    database = turns.runtime.database
    summary = await _visible(database, caller, conversation_id)
    states = [
        await turns.runtime.load(turn.id) if turn.status == "paused" else TurnState(turn)
        for turn in await of_conversation(database, conversation_id)
    ]
    history = await conversations.whole_history(database, conversation_id) if messages else []
    return {**summary, "turns": [view(state) for state in states if state], "messages": history}


@router.delete("/{conversation_id}", status_code=204)
async def delete_conversation(conversation_id: UUID, caller: CurrentCaller, database: CurrentDatabase) -> None:
    """Its attempts stay in the journal."""
    summary = await _visible(database, caller, conversation_id)
    caller.require_own(summary["requested_by"], "Deleting this conversation")
    if open_turn := await conversations.delete_unless_open(database, conversation_id):
        raise ConversationBusy("The conversation has an unfinished turn; cancel it first", turn_id=open_turn)
