"""The routes that list, read and delete conversations."""

from collections.abc import Iterator
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns, SearchPage, TimedWindow, page_of
from app.api.fields import Name, Text
from app.api.query_names import METADATA_PARAMETERS, MetadataFilter
from app.domain.json_types import Json
from app.domain.queries import ConversationFilter
from app.investigations.report import report_of
from app.turns.views import Conversation, ConversationSummary

router = APIRouter(prefix="/v1/conversations", tags=["conversations"])

_MARKDOWN = "text/markdown"
_CHUNK_BYTES = 2**18


@router.get("", response_model=SearchPage[ConversationSummary], openapi_extra=METADATA_PARAMETERS)
async def list_conversations(
    caller: CurrentCaller,
    turns: CurrentTurns,
    window: TimedWindow,
    metadata: MetadataFilter,
    q: Annotated[Text | None, Query(max_length=1_000, description="Words of its title, questions or answers.")] = None,
    key: Name | None = None,
    requested_by: Name | None = None,
    order: Literal["created", "activity"] = "created",
) -> Json:
    """Newest first: by when each began, or by its `updated_at`."""
    words = q if q and q.strip() else None
    wanted = ConversationFilter(q=words, key=key, requested_by=requested_by, metadata=metadata, order=order)
    is_partial = bool(words or metadata) and not await turns.is_indexed()
    return page_of(*await turns.conversations.page(caller, wanted, window)) | {"is_partial": is_partial}


@router.get("/{conversation_id}", response_model=Conversation)
async def get_conversation(
    conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns, messages: bool = True
) -> Response:
    """With `messages=false`, that list is left empty."""
    conversation = await turns.conversations.get(caller, conversation_id, messages=messages)
    return StreamingResponse(_in_chunks(conversation), media_type="application/json")


def _in_chunks(conversation: Conversation) -> Iterator[bytes]:
    """Its JSON. A history has no bound, so encoding it at once could hold the event loop."""
    lists = {name: value for name, value in conversation if isinstance(value, list)}
    chunk = bytearray(to_json(conversation, exclude=set(lists)).removesuffix(b"}"))
    for name, items in lists.items():
        chunk += b',"%b":[' % name.encode()
        for at, item in enumerate(items):
            chunk += b"," * (at > 0) + to_json(item)
            if len(chunk) > _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        chunk += b"]"
    yield bytes(chunk + b"}")


@router.get("/{conversation_id}/report", response_class=Response, responses={200: {"content": {_MARKDOWN: {}}}})
async def report_on_conversation(conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns) -> Response:
    """An incident report: each question, what was looked at, each change and who approved it, and the answers."""
    headers = {
        "Content-Disposition": f'attachment; filename="incident-{conversation_id}.md"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(await report_of(turns, caller, conversation_id), headers=headers, media_type=_MARKDOWN)


@router.delete("/{conversation_id}", status_code=204)
async def delete_conversation(conversation_id: UUID, caller: CurrentCaller, turns: CurrentTurns) -> None:
    """Its attempts stay in the journal."""
    await turns.conversations.delete(caller, conversation_id)
