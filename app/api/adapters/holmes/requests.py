"""HolmesGPT's request bodies. Unknown fields are ignored, as it ignores them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictBool

from app.api.fields import AnyJson, Document, Items, Name, Question, Text
from app.api.requests import ResponseFormat, ToolName

_MOST_ITEMS = 1_000
_MOST_MESSAGES = 5_000


class HistoryFunction(BaseModel):
    name: Text = ""
    arguments: AnyJson = None


class HistoryCall(BaseModel):
    id: Text | None = None
    function: HistoryFunction = Field(default_factory=HistoryFunction)
    approval_token: Text | None = None


class ImageUrl(BaseModel):
    url: Text
    detail: Literal["auto", "low", "high"] | None = None


class ContentPart(BaseModel):
    text: Text | None = None
    image_url: ImageUrl | Text | None = None


class HistoryMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Text | Items[ContentPart] | None = None
    tool_calls: Items[HistoryCall] | None = None
    tool_call_id: Text | None = None


def _usable(history: list[HistoryMessage]) -> list[HistoryMessage]:
    if history and history[0].role != "system":
        raise ValueError("the first message must have the role system")
    # Each call is given a result, which is a message.
    if sum(len(message.tool_calls or ()) for message in history) > _MOST_MESSAGES:
        raise ValueError(f"it may hold {_MOST_MESSAGES:,} tool calls")
    return history


class HolmesDecision(BaseModel):
    tool_call_id: Name
    approved: StrictBool
    feedback: Text | None = None


class FrontendTool(BaseModel):
    name: ToolName
    description: Text = ""
    parameters: Document | None = None
    mode: Literal["pause", "noop"] = "pause"
    noop_response: Text | None = None


class FrontendResult(BaseModel):
    tool_call_id: Name
    result: AnyJson


class ChatRequest(BaseModel):
    ask: Text
    conversation_history: (
        Annotated[Items[HistoryMessage], Field(max_length=_MOST_MESSAGES), AfterValidator(_usable)] | None
    ) = None
    model: Text | None = None
    stream: bool | None = False
    additional_system_prompt: Text | None = None
    response_format: ResponseFormat | None = None
    enable_tool_approval: bool | None = False
    tool_decisions: Items[HolmesDecision] | None = Field(None, max_length=_MOST_ITEMS)
    frontend_tools: Items[FrontendTool] | None = Field(None, max_length=128)
    frontend_tool_results: Items[FrontendResult] | None = Field(None, max_length=_MOST_ITEMS)
    images: Items[Text | ImageUrl] | None = Field(None, max_length=_MOST_ITEMS)
    conversation_id: Text | None = None
    user_id: Text | None = None


class EarlierTool(BaseModel):
    name: Text = ""
    description: Text = ""
    output: AnyJson = None


class InvestigationResult(BaseModel):
    result: Text | None = None
    tools: Items[EarlierTool] | None = None


class IssueChatRequest(ChatRequest):
    issue_type: Text
    investigation_result: InvestigationResult


class WorkloadHealthResult(BaseModel):
    analysis: Text | None = None
    tools: Items[EarlierTool] | None = None


class WorkloadChatRequest(ChatRequest):
    resource: Document
    workload_health_result: WorkloadHealthResult


class InvestigateRequest(BaseModel):
    source: Text
    title: Text
    description: Text
    subject: Document = Field(default_factory=dict)
    context: Document = Field(default_factory=dict)
    sections: dict[Name, Text] | None = Field(None, max_length=_MOST_ITEMS)
    model: Text | None = None


class WorkloadCheckRequest(BaseModel):
    ask: Question
    resource: Document
    instructions: Items[Text] | None = None
    model: Text | None = None


class CheckDestination(BaseModel):
    type: Text = ""


class CheckRequest(BaseModel):
    query: Question
    name: Text | None = None
    mode: Literal["monitor", "alert"] | None = None
    destinations: Items[CheckDestination] | None = Field(None, max_length=_MOST_ITEMS)
    model: Text | None = None
