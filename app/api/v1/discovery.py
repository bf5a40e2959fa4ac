"""The routes that tell a caller who it is, and which tools and models it can use."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns, Page, PageWindow, page_from
from app.domain.callers import Role
from app.domain.json_types import Json
from app.domain.records import Effect
from app.tools.admission import Admission
from app.tools.catalogue import INSTANCE
from app.tools.policy import ToolLists
from app.tools.tool import Tool

router = APIRouter(prefix="/v1", tags=["catalogue"])


class Me(BaseModel):
    name: str
    tenant: str
    roles: list[Role]
    groups: list[str]
    keyless: bool
    allow_self_approval: bool
    stored_toolset_hosts: list[str] = Field(description="Where a stored toolset may lead. Empty if they are off.")


class ToolView(BaseModel):
    name: str
    toolset: str
    description: str
    effect: Effect
    idempotent: bool
    tags: list[str]
    parameters: Json
    instances: list[str] = Field(description="What `instance` may be, if the config has several of its toolset.")


class ToolsetView(BaseModel):
    name: str
    available: bool
    reason: str | None


class ToolsPage(Page[ToolView]):
    toolsets: list[ToolsetView]


class ModelView(BaseModel):
    name: str
    context_window: int
    max_output_tokens: int
    default: bool


def _tool_view(tool: Tool) -> Json:
    instances = tool.input_schema["properties"][INSTANCE]["enum"] if tool.instance_of else []
    return {**vars(tool), "parameters": tool.input_schema, "instances": instances}


@router.get("/me")
async def who_am_i(caller: CurrentCaller, turns: CurrentTurns) -> Me:
    config = turns.config
    return Me(
        name=caller.name,
        tenant=caller.tenant,
        roles=sorted(caller.roles),
        groups=sorted(caller.groups),
        keyless=config.auth.keyless,
        allow_self_approval=config.approvals.allow_self_approval,
        stored_toolset_hosts=list(config.stored_toolsets.allowed_hosts if config.stored_toolsets else ()),
    )


@router.get("/tools", response_model=ToolsPage)
async def list_tools(caller: CurrentCaller, turns: CurrentTurns, window: PageWindow) -> Json:
    snapshot = turns.snapshot
    catalogue = await snapshot.toolsets.for_turn(caller.tenant, caller.name)
    admission = Admission(catalogue.current(), snapshot.config.policy.rules, ToolLists(of_key=[caller.tools]))
    tools = [_tool_view(entry.tool) for entry in admission.offered]
    # The engine's own tools come from several toolsets of one name.
    toolsets = [
        ToolsetView(name=name, available=not reason, reason=reason and snapshot.redactor.result(reason))
        for name, reason in dict.fromkeys((toolset.name, toolset.unavailable) for toolset in catalogue.toolsets)
    ]
    return {**page_from(tools, window), "toolsets": toolsets}


@router.get("/models", response_model=Page[ModelView])
async def list_models(_: CurrentCaller, turns: CurrentTurns, window: PageWindow) -> Json:
    models = [
        ModelView(
            name=model.name,
            context_window=model.context_window,
            max_output_tokens=model.max_output_tokens,
            default=model is turns.snapshot.default_model,
        )
        for model in turns.snapshot.models.values()
    ]
    return page_from(models, window)
