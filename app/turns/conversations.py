"""The facade's part for conversations, and for the approvals that are remembered in them."""

from contextlib import suppress
from uuid import UUID

from sqlalchemy import RowMapping

from app.domain.callers import Caller
from app.domain.errors import ConversationBusy, NotFound
from app.domain.giving_way import giving_way
from app.domain.json_types import Json
from app.domain.queries import ConversationFilter, Window
from app.domain.records import RememberedApproval, Turn
from app.store import artifacts, conversation_list, conversations, turns
from app.store.database import patiently
from app.store.faults import DatabaseUnavailable
from app.turns.engine.runtime import Runtime
from app.turns.engine.state import TurnState
from app.turns.views import Conversation, ConversationSummary, view


class Conversations:
    """The conversations that a caller may see."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._database = runtime.database

    async def page(
        self, caller: Caller, wanted: ConversationFilter, window: Window
    ) -> tuple[list[ConversationSummary], int | None]:
        rows, cursor = await conversation_list.search(self._database, caller.scope, wanted, window)
        return [*map(_summary, rows)], cursor

    async def by_key(self, caller: Caller, key: str) -> ConversationSummary | None:
        """The caller's own conversation of that key."""
        row = await conversation_list.by_key(self._database, caller.tenant, caller.name, key)
        return await self._visible(caller, row["id"]) if row else None

    async def get(self, caller: Caller, conversation_id: UUID, *, messages: bool) -> Conversation:
        summary = await self._visible(caller, conversation_id)
        states = [
            await self._runtime.load(turn.id, "pending") if turn.status == "paused" else TurnState(turn)
            async for turn in giving_way(await turns.of_conversation(self._database, conversation_id, caller.scope))
        ]
        history = await conversations.history(self._database, conversation_id, caller.scope) if messages else []
        return Conversation(
            **vars(summary),
            turns=[view(state) async for state in giving_way(states) if state],
            messages=[row["body"] for row in history],
            authors=[row["author"] for row in history],
        )

    async def messages_up_to(self, caller: Caller, turn: Turn) -> list[Json]:
        """The history as far as the turn has brought it. It waits out an outage, as a reply that is under way must."""
        rows = await patiently(
            lambda: conversations.history(self._database, turn.conversation_id, caller.scope, before=turn.message_count)
        )
        return [row["body"] for row in rows]

    async def delete(self, caller: Caller, conversation_id: UUID) -> None:
        summary = await self._visible(caller, conversation_id)
        caller.require_own(summary.requested_by, "Deleting this conversation")
        if open_turn := await conversations.delete_unless_open(self._database, conversation_id):
            raise ConversationBusy("The conversation has an unfinished turn; cancel it first", turn_id=open_turn)
        # Its files are out of sight already. This frees their room at once.
        with suppress(DatabaseUnavailable):
            await artifacts.sweep(self._database)

    async def remembered_approvals(
        self, caller: Caller, conversation_id: UUID | None, window: Window
    ) -> tuple[list[RememberedApproval], int | None]:
        return await conversations.remembered_page(self._database, caller.scope, conversation_id, window)

    async def revoke_approval(self, caller: Caller, approval_id: UUID) -> None:
        caller.require("approve", "Revoking an approval")
        if not await conversations.forget(self._database, caller.scope, approval_id):
            raise NotFound("No such remembered approval")

    async def _visible(self, caller: Caller, conversation_id: UUID) -> ConversationSummary:
        if row := await conversation_list.by_id(self._database, caller.scope, conversation_id):
            return _summary(row)
        raise NotFound("No such conversation")


def _summary(row: RowMapping) -> ConversationSummary:
    return ConversationSummary.model_validate(
        {**row, "latest_turn": {"id": row["turn_id"], "status": row["turn_status"]}}
    )
