"""The bodies that start and decide turns."""

from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, StrictBool, StrictInt, field_validator, model_validator

from app.api.fields import AnyJson, Arguments, Body, Document, Globs, Items, Metadata, Name, Question, Text
from app.domain.files import MOST_FILES
from app.domain.json_types import Json
from app.domain.records import ApprovalMode, TurnOptions
from app.domain.response_formats import check_format
from app.turns.deciding import Answers, ClientResult, Decision

_MOST_ANSWERS = 1_000


def _usable_format(response_format: Json) -> Json:
    check_format(response_format)
    return response_format


ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
ResponseFormat = Annotated[Document, AfterValidator(_usable_format)]


class ClientFunction(BaseModel):
    name: ToolName
    description: Text | None = None
    parameters: Document | None = None


class ClientTool(Body):
    type: Literal["function"] = "function"
    function: ClientFunction

    @model_validator(mode="before")
    @classmethod
    def _wrap_bare_function(cls, given: object) -> object:
        return {"function": given} if isinstance(given, dict) and "name" in given else given


class NamedFunction(Body):
    name: ToolName


class NamedChoice(Body):
    type: Literal["function"] = "function"
    function: NamedFunction


class ReplyMode(Body):
    stream: bool = Field(False, description="Answer with server-sent events.")
    background: bool = Field(False, description="Answer 202 at once.")

    @model_validator(mode="after")
    def _one_mode(self) -> Self:
        if self.stream and self.background:
            raise ValueError("choose stream or background, not both")
        return self


class TurnSettings(ReplyMode):
    conversation_id: UUID | None = None
    conversation_key: Name | None = Field(None, description="Your own name for a conversation. Its first use makes it.")
    model: Name | None = None
    instructions: Text | None = None
    response_format: ResponseFormat | None = None
    max_steps: StrictInt | None = Field(None, ge=1, le=1_000_000, description="Capped by `limits.max_steps`.")
    tool_choice: Literal["auto", "none", "required"] | NamedChoice | None = None
    parallel_tool_calls: bool | None = None
    allowed_tools: Globs | None = None
    disallowed_tools: Globs | None = None
    preapproved_tools: Globs | None = None
    approval_mode: ApprovalMode = "default"
    client_tools: Items[ClientTool] | None = Field(None, max_length=128)
    dry_run: bool = False
    attachments: Items[UUID] | None = Field(None, max_length=MOST_FILES, description="The ids of artifacts.")
    metadata: Metadata | None = None

    @field_validator("client_tools")
    @classmethod
    def _distinct_names(cls, tools: list[ClientTool] | None) -> list[ClientTool] | None:
        if tools and len({tool.function.name for tool in tools}) < len(tools):
            raise ValueError("two tools have the same name")
        return tools

    @model_validator(mode="after")
    def _one_conversation(self) -> Self:
        if self.conversation_id and self.conversation_key:
            raise ValueError("give conversation_id or conversation_key, not both")
        return self

    def options(self, **more: object) -> TurnOptions:
        return TurnOptions.model_validate(self.model_dump(include=_OPTIONS, exclude_none=True) | more)


_OPTIONS = TurnSettings.model_fields.keys() & TurnOptions.model_fields.keys()


class TurnRequest(TurnSettings):
    ask: Question
    title: Name | None = Field(None, description="Names the conversation. By default, its first question's first line.")


class SteerRequest(Body):
    ask: Question


class RetryRequest(ReplyMode):
    model: Name | None = Field(None, description="By default that of the failed turn.")


class ToolDecision(Body):
    tool_call_id: Name
    approved: StrictBool
    feedback: Text | None = Field(None, description="Reaches the model with the result.")
    arguments: Arguments | None = Field(None, description="Replaces the model's arguments.")
    remember: StrictBool = Field(False, description="Approves the same call for the rest of the conversation.")
    plan_id: Name | None = Field(None, description="The `id` of the plan that you saw. Another plan gives 409.")


class ToolResult(Body):
    tool_call_id: Name
    result: AnyJson


class DecisionsRequest(ReplyMode):
    tool_decisions: Items[ToolDecision] = Field([], max_length=_MOST_ANSWERS)
    tool_results: Items[ToolResult] | None = Field(None, max_length=_MOST_ANSWERS)
    ask: Text | None = Field(None, description="Becomes a user message after the batch's results.")

    def answers(self) -> Answers:
        return Answers(
            [Decision(**vars(decision)) for decision in self.tool_decisions],
            [ClientResult(**vars(result)) for result in self.tool_results or ()],
            self.ask if self.ask and self.ask.strip() else None,
        )


class FeedbackRequest(Body):
    helpful: StrictBool
    note: Annotated[Text, Field(max_length=4_000)] | None = None
