from uuid import UUID

from fastapi import APIRouter

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentDatabase, Page, PageWindow, page_of
from app.domain.errors import NotFound
from app.domain.events import PendingApproval
from app.domain.json_types import Json
from app.domain.records import Attempt, RememberedApproval
from app.store import attempts, conversations
from app.store.attempts import JournalFilter
from app.turns.engine.transitions import pending_approval

router = APIRouter(prefix="/v1", tags=["approvals"])


class InboxItem(PendingApproval):
    turn_id: UUID
    conversation_id: UUID
    requested_by: str


def _item(attempt: Attempt) -> Json:
    return {**pending_approval(attempt), **attempt.model_dump(include={"turn_id", "conversation_id", "requested_by"})}


@router.get("/approvals", response_model=Page[InboxItem])
async def list_approvals(
    caller: CurrentCaller,
    database: CurrentDatabase,
    window: PageWindow,
    conversation_id: UUID | None = None,
    turn_id: UUID | None = None,
) -> Json:
    """The calls that await approval, oldest first."""
    wanted = JournalFilter(status="awaiting_approval", conversation_id=conversation_id, turn_id=turn_id)
    found, cursor = await attempts.search(database, caller.scope, wanted, window, results=False)
    return page_of([*map(_item, found)], cursor)


@router.get("/remembered-approvals", response_model=Page[RememberedApproval])
async def list_remembered_approvals(
    caller: CurrentCaller, database: CurrentDatabase, window: PageWindow, conversation_id: UUID | None = None
) -> Json:
    return page_of(*await conversations.remembered_page(database, caller.scope, conversation_id, window))


@router.delete("/remembered-approvals/{approval_id}", status_code=204)
async def revoke_remembered_approval(approval_id: UUID, caller: CurrentCaller, database: CurrentDatabase) -> None:
    """The call asks again from now on."""
    caller.require("approve", "Revoking an approval")
    if not await conversations.forget(database, caller.scope, approval_id):
        raise NotFound("No such remembered approval")
