"""The redacted text of a conversation's files and results, for the tools that read it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from app.domain.callers import Scope
from app.domain.queries import JournalFilter
from app.domain.records import attempt_id
from app.store import artifacts, attempts
from app.store.database import Database, patiently
from app.tools.tool import Text, Unreadable

_NO_SUCH = "This conversation has no such result or file. Use the id named where it was cut or listed."


@dataclass(frozen=True)
class _JournalText:
    text: str

    @property
    def chars(self) -> int:
        return len(self.text)

    async def pieces(self, offset: int) -> AsyncIterator[str]:
        yield self.text[offset:]


@dataclass(frozen=True)
class _FileText:
    database: Database
    id: UUID
    chars: int

    async def pieces(self, offset: int) -> AsyncIterator[str]:
        while offset < self.chars:
            if not (found := await patiently(partial(artifacts.text_after, self.database, self.id, offset))):
                raise Unreadable("The file has been deleted.")
            text, end = found
            yield text[offset - end :]
            offset = end


@dataclass(frozen=True)
class ConversationTexts:
    """Opens only what the conversation's turns within `scope` attached or got."""

    database: Database
    conversation_id: UUID
    scope: Scope

    async def open(self, id: str) -> Text:
        if (attempt := attempt_id(id)).int:
            return await self._result(attempt)
        try:
            wanted = UUID(id)
        except ValueError:
            raise Unreadable(_NO_SUCH) from None
        file = await patiently(lambda: artifacts.linked(self.database, self.scope, self.conversation_id, id=wanted))
        if file is None:
            raise Unreadable(_NO_SUCH)
        if file.chars is None:
            raise Unreadable(f"The file is {file.media_type}, and has no text to read.")
        return _FileText(self.database, file.id, file.chars)

    async def _result(self, id: UUID) -> Text:
        wanted = JournalFilter(id=id, conversation_id=self.conversation_id)
        attempt = await patiently(lambda: attempts.find(self.database, self.scope, wanted))
        if attempt is None or attempt.result is None:
            raise Unreadable(_NO_SUCH)
        if attempt.artifacts:
            whole = await patiently(
                lambda: artifacts.linked(self.database, self.scope, self.conversation_id, whole_of=id)
            )
            if whole and whole.chars is not None:
                return _FileText(self.database, whole.id, whole.chars)
        return _JournalText(attempt.result)
