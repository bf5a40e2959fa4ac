"""What a runner and the service say to each other. Unknown fields are ignored, so that their versions may differ."""

import hashlib
from typing import Annotated, Literal, Self
from uuid import UUID

from pydantic import Base64Bytes, BaseModel, Field, TypeAdapter, model_validator

from app.config.toolsets import LEGAL_TOOL_NAME
from app.domain.approvers import GivenApproval, Quorum
from app.domain.files import MAX_FILE_BYTES, MOST_FILES
from app.domain.json_types import Json
from app.domain.plans import Covers, InverseCall, ShownPlan
from app.domain.records import Effect
from app.domain.rulings import Ruling
from app.redaction.capping import JOURNAL_CHARS

MOST_IN_HAND = 256
POLL_SECONDS = 5
# In base64 it is still under the 1 MB that proxies commonly take.
PART_BYTES = 2**19

_Label = Annotated[str, Field(max_length=256)]
_Labels = Annotated[tuple[_Label, ...], Field(max_length=64, fail_fast=True)]
_Text = Annotated[str, Field(max_length=JOURNAL_CHARS)]
_Ids = Annotated[list[UUID], Field(max_length=MOST_IN_HAND, fail_fast=True)]


class OfferedTool(BaseModel):
    name: str = Field(pattern=f"^{LEGAL_TOOL_NAME.pattern}$")
    description: _Text
    input_schema: Json
    model_schema: Json | None = None
    effect: Effect
    timeout_seconds: float = Field(gt=0, le=86_400)
    tags: _Labels = ()
    aliases: _Labels = ()
    fingerprint: _Label
    effect_varies: bool = False
    # None from a runner that is too old to tell.
    own_rulings: Annotated[tuple[Ruling, ...], Field(fail_fast=True)] | None = None

    @model_validator(mode="after")
    def _takes_an_object(self) -> Self:
        for schema in filter(None, (self.input_schema, self.model_schema)):
            required = schema.get("required", [])
            is_names = isinstance(required, list) and all(isinstance(name, str) for name in required)
            if not is_names or not isinstance(schema.get("properties", {}), dict):
                raise ValueError("a schema's `properties` must be an object, and its `required` a list of names")
        return self


class OfferedToolset(BaseModel):
    name: _Label
    instructions: _Text = ""
    unavailable: _Text | None = None
    tools: list[OfferedTool] = Field(max_length=2_000, fail_fast=True)


class Offer(BaseModel):
    """A runner's toolsets, as the model may see them. It holds no template, address or credential."""

    toolsets: list[OfferedToolset] = Field(max_length=200, fail_fast=True)

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class Poll(BaseModel):
    session: UUID = Field(description="New with each start of the runner.")
    digest: _Label = Field(description="Changes with its offer.")
    offer: Offer | None = Field(None, description="Sent once the service has asked for it.")
    held: _Ids = Field([], description="The orders that it has, and whose replies are not acknowledged yet.")
    running: _Ids = Field([], description="Those of them that it can still stop.")
    waits: bool = Field(True, description="Whether the service should wait if there is nothing to do.")
    is_leaving: bool = Field(False, description="It takes no further order.")


class Context(BaseModel):
    """The attempt for which a plan or a call is made."""

    effect: Effect
    attempt_id: UUID
    turn_id: UUID
    conversation_id: UUID
    tenant: str
    requested_by: str
    model: str
    # What its first plan covered, and who approved that.
    covers: Covers | None
    approvals: list[GivenApproval]
    metadata: Json = {}


class Order(BaseModel):
    id: UUID
    action: Literal["preview", "plan", "call"]
    toolset: str
    tool: str
    fingerprint: str
    arguments: Json
    # None for a preview.
    context: Context | None = None


class Dispatch(BaseModel):
    standing: Literal["active", "unknown", "standby"]
    orders: list[Order] = []
    stop: list[UUID] = []


class Previewed(BaseModel):
    type: Literal["previewed"] = "previewed"
    description: str
    effect: Effect
    effect_reason: _Text | None = None
    ask_reason: _Text | None = None
    summary: str | None = None
    quorums: list[Quorum] = Field([], max_length=100, fail_fast=True)


class PlanMade(BaseModel):
    type: Literal["planned"] = "planned"
    covers: Covers
    shown: ShownPlan | None = None
    inverse: InverseCall | None = None


class SentFile(BaseModel):
    """A file of a result. Its bytes go ahead of the reply, in parts that are numbered on through all its files."""

    name: _Label
    media_type: _Label | None
    parts: int = Field(ge=0, le=MAX_FILE_BYTES // PART_BYTES)
    is_whole_output: bool = False


class FilePart(BaseModel):
    session: UUID
    position: int = Field(ge=0, lt=(MOST_FILES + 1) * MAX_FILE_BYTES // PART_BYTES)
    data: Annotated[Base64Bytes, Field(max_length=PART_BYTES)]


class Ended(BaseModel):
    type: Literal["ended"] = "ended"
    kind: Literal["success", "failure", "uncertain", "refused", "stale"]
    text: _Text
    policy_source: _Label | None = None
    end_turn: _Text | None = None
    files: list[SentFile] = Field([], max_length=MOST_FILES + 1, fail_fast=True)


class Declined(BaseModel):
    """Nothing was done. `invalid`: the model can mend the arguments. `forbidden`: the runner's own config says no."""

    type: Literal["declined"] = "declined"
    why: Literal["invalid", "forbidden", "unable"]
    text: _Text
    policy_source: _Label | None = None


Reply = Annotated[Previewed | PlanMade | Ended | Declined, Field(discriminator="type")]
REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)


class Answer(BaseModel):
    session: UUID
    reply: Reply
