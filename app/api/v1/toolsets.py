"""The routes by which people store toolsets of their own."""

import re
from typing import Annotated, Self

import orjson
from fastapi import APIRouter, Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, StrictBool, model_validator

from app.api.auth.authenticator import CurrentCaller
from app.api.dependencies import CurrentTurns, Page, PageWindow, page_of
from app.api.fields import Body, Name
from app.config.addresses import PrivateUrl
from app.domain.errors import InvalidRequest
from app.domain.json_types import Json
from app.tools.arguments import holds_unstorable_text, shape_fault
from app.turns.stored_toolsets import StoredToolsetSummary, StoredToolsetView

router = APIRouter(prefix="/v1/toolsets", tags=["stored toolsets"])

_DEFINITION_BYTES = 1_000_000
# Never `__`, which stands between it and a tool's name.
_NAME = r"^[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*$"
_NAME_CHARS = 48


def _one_line(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not text or not text.isprintable():
        raise ValueError("must be one line, and not empty")
    return SecretStr(text)


ToolsetName = Annotated[str, Path(pattern=_NAME, max_length=_NAME_CHARS)]
Owner = Annotated[Name | None, Query(description="By default your own toolset, or else the shared one.")]
CredentialName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]


class ToolsetBody(BaseModel):
    """Its other keys are those of a toolset of `http` tools or `openapi`, or of a remote MCP server."""

    model_config = ConfigDict(extra="allow")

    credentials: dict[CredentialName, Annotated[SecretStr, AfterValidator(_one_line)]] = Field(
        {}, max_length=16, description="Those left out are kept, if the toolset still uses them and has its origin."
    )
    shared: StrictBool = False

    @model_validator(mode="after")
    def _can_be_stored(self) -> Self:
        if fault := shape_fault(self.model_extra):
            raise ValueError(fault)
        if holds_unstorable_text(self.model_extra):
            raise ValueError("it holds a NUL character or a lone surrogate")
        if len(orjson.dumps(self.model_extra)) > _DEFINITION_BYTES:
            raise ValueError(f"a definition may have {_DEFINITION_BYTES:,} bytes")
        return self


class SignInBody(Body):
    redirect_uri: PrivateUrl = Field(
        max_length=2_000, description="Where the browser returns. Its path must hold `{issuer_hash}`."
    )


class SignInPage(BaseModel):
    url: str = Field(description="Where the person signs in.")


class CallbackBody(Body):
    callback_url: PrivateUrl = Field(max_length=16_000, description="The address that the browser came back to.")


@router.get("", response_model=Page[StoredToolsetSummary])
async def list_toolsets(caller: CurrentCaller, turns: CurrentTurns, window: PageWindow) -> Json:
    """Your own and the shared ones; for an admin, all of the tenant's."""
    return page_of(*await turns.toolsets.page(caller, window))


@router.get("/{name}")
async def get_toolset(
    name: ToolsetName, caller: CurrentCaller, turns: CurrentTurns, owner: Owner = None
) -> StoredToolsetView:
    return await turns.toolsets.get(caller, name, owner)


@router.put("/{name}")
async def put_toolset(name: str, body: ToolsetBody, caller: CurrentCaller, turns: CurrentTurns) -> StoredToolsetView:
    """Creates or replaces your own toolset of that name, and voids its pending approvals."""
    if len(name) > _NAME_CHARS or not re.fullmatch(_NAME, name):
        raise InvalidRequest(
            f"A name starts with a letter, and has up to {_NAME_CHARS} letters, digits, `-` and single `_`"
        )
    credentials = {key: value.get_secret_value() for key, value in body.credentials.items()}
    return await turns.toolsets.put(caller, name, body.model_extra or {}, credentials, shared=body.shared)


@router.delete("/{name}", status_code=204)
async def delete_toolset(name: ToolsetName, caller: CurrentCaller, turns: CurrentTurns, owner: Owner = None) -> None:
    await turns.toolsets.delete(caller, name, owner)


@router.post("/{name}/sign-in")
async def begin_sign_in(name: ToolsetName, body: SignInBody, caller: CurrentCaller, turns: CurrentTurns) -> SignInPage:
    """Begins OAuth's authorization-code flow for your MCP server."""
    return SignInPage(url=await turns.toolsets.begin_sign_in(caller, name, body.redirect_uri))


@router.post("/{name}/sign-in/finish")
async def finish_sign_in(
    name: ToolsetName, body: CallbackBody, caller: CurrentCaller, turns: CurrentTurns
) -> StoredToolsetView:
    """Gets the tokens, and saves the tools that the server lists."""
    return await turns.toolsets.finish_sign_in(caller, name, body.callback_url)
