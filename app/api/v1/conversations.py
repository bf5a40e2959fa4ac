"""The routes that list, read and delete conversations."""

from dataclasses import replace
from uuid import UUID

from fastapi import APIRouter

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns, Page, PageWindow, page_of
from app.domain.json_types import Json
from app.turns.views import Conversation, ConversationSummary

router = APIRouter(prefix="/v1/conversations", tags=["conversations"])


@router.get("", response_model=Page[ConversationSummary])
async def list_conversations(caller: CurrentCaller, turns: CurrentTurns, window: PageWindow) -> Json:
    """Newest first."""
    return page_of(*await turns.conversations.page(caller, replace(window, descending=True)))


@router.get("/{conversation_id}")
async def get_conversation(
    conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns, messages: bool = True
) -> Conversation:
    """With `messages=false`, that list is left empty."""
    return await turns.conversations.get(caller, conversation_id, messages=messages)


@router.delete("/{conversation_id}", status_code=204)
async def delete_conversation(conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns) -> None:
    """Its attempts stay in the journal."""
    await turns.conversations.delete(caller, conversation_id)
