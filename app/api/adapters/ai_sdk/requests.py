"""What the AI SDK's default transport posts, and what it asks of Inquest."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, StrictBool

from app.api.adapters.chat_ui.pieces import Held, call_of, turn_of
from app.api.adapters.chat_ui.requests import (
    MOST_ANSWERS,
    MOST_MESSAGES,
    ChatRequest,
    ChatSettings,
    InlineFile,
    Said,
    Verdict,
    Wire,
)
from app.api.fields import AnyJson, Arguments, Items, Name, Text

APPROVAL_OF_MESSAGE = "@"
_FINISHED = ("output-available", "output-error", "output-denied")


class AiSdkApproval(Wire):
    id: Text
    approved: StrictBool | None = None
    reason: Text | None = None


class AiSdkMark(Wire):
    id: Text | None = None


class AiSdkMarks(Wire):
    inquest: AiSdkMark | None = None


class AiSdkPart(Wire):
    type: Name
    id: Text | None = None
    text: Text | None = None
    provider_metadata: AiSdkMarks | None = None
    state: Name | None = None
    tool_call_id: Text | None = None
    input: AnyJson = None
    output: AnyJson = None
    error_text: Text | None = None
    approval: AiSdkApproval | None = None
    url: Text | None = None
    filename: Name | None = None
    media_type: Text | None = None

    @property
    def text_id(self) -> str | None:
        """The client drops a text's id, but keeps its metadata."""
        marks = self.provider_metadata
        return marks.inquest.id if marks and marks.inquest else None


class AiSdkMessage(Wire):
    id: Text
    role: Literal["system", "user", "assistant"]
    parts: Items[AiSdkPart]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.type == "text" and part.text)

    @property
    def files(self) -> list[InlineFile]:
        parts = (part for part in self.parts if part.type == "file")
        return [InlineFile.at(part.url or "", part.filename or "file", part.media_type or None) for part in parts]

    @property
    def calls(self) -> dict[str, AiSdkPart]:
        return {part.tool_call_id: part for part in self.parts if part.tool_call_id}


class AiSdkSettings(ChatSettings):
    edits: dict[Name, Arguments] | None = Field(
        None, max_length=MOST_ANSWERS, description="By `toolCallId`: the arguments with which that call is approved."
    )
    reset_step: StrictBool = Field(False, description="Takes a restarted step's text away. It needs `ai` 7.")


class AiSdkChat(Wire):
    id: Name
    messages: Items[AiSdkMessage] = Field(max_length=MOST_MESSAGES)
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: Text | None = None
    inquest: AiSdkSettings = Field(default_factory=lambda: AiSdkSettings.model_validate({}))

    def continued(self) -> AiSdkMessage | None:
        """The message into which the client will put the reply, unless that is a new one."""
        if self.trigger != "submit-message" or not self.messages:
            return None
        message = next((each for each in self.messages if each.id == self.message_id), self.messages[-1])
        return message if message.role == "assistant" else None

    def as_request(self) -> ChatRequest:
        continued, regenerates = self.continued(), self.trigger == "regenerate-message"
        replies = [each for each in self.messages if each.role == "assistant" and each is not continued]
        replies += [continued] if continued else []
        said = [Said(m.id, m.role, m.text, m.files) for m in self.messages if m.role != "system"]
        return ChatRequest(
            thread=self.id,
            settings=self.inquest.model_copy(update={"retry": self.inquest.retry or regenerates}),
            said=[] if continued else said,
            held=_held(replies),
            instructions=[message.text for message in self.messages if message.role == "system"],
            verdicts=[*self._verdicts(continued)] if continued else (),
            results=dict(_results(replies[-1])) if replies else {},
            turn_id=turn_of(replies[-1].id) if replies else None,
            replaces=self.message_id if regenerates and turn_of(self.message_id or "") else None,
        )

    def _verdicts(self, message: AiSdkMessage) -> Iterator[Verdict]:
        """A part's `input` is only history, so an edit comes beside the messages."""
        for part in message.parts:
            if part.state == "approval-responded" and (approval := part.approval):
                approval_id = approval.id.partition(APPROVAL_OF_MESSAGE)[0]
                edit = (self.inquest.edits or {}).get(call_of(approval_id))
                yield Verdict(approval_id, approval.approved, approval.reason, edit)


def _results(message: AiSdkMessage) -> Iterator[tuple[str, object]]:
    for call_id, part in message.calls.items():
        if part.state in ("output-available", "output-error"):
            yield call_id, part.output if part.state == "output-available" else f"Error: {part.error_text}"


def _held(replies: list[AiSdkMessage]) -> Held:
    held, states = Held(), {}
    texts: dict[str, list[str]] = {}
    for part in (part for message in replies for part in message.parts):
        if part.text_id:
            texts.setdefault(part.text_id, []).append(part.text or "")
        elif part.tool_call_id:
            held.calls[part.tool_call_id], states[part.tool_call_id] = part.input, part.state
        elif part.id and part.type.startswith("data-"):
            held.notes.add(part.id)
    held.texts = {text_id: "".join(parts) for text_id, parts in texts.items()}
    held.finished = {call_id for call_id, state in states.items() if state in _FINISHED}
    return held
