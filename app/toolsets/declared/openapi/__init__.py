"""Adds the chosen operations of an OpenAPI description to a toolset's config, as ordinary `http` tools."""

import asyncio
import logging
from pathlib import Path

from app.config.http import HttpConfig
from app.config.openapi import OpenApiConfig
from app.config.toolsets import ToolsetConfig
from app.domain.errors import StartupError
from app.templating.template import UnusableValue
from app.toolsets.declared.http import HttpAction
from app.toolsets.declared.openapi.choosing import Chosen, chosen_tools
from app.toolsets.declared.openapi.document import MAX_BYTES, Document, Unusable, parse
from app.toolsets.http_client import Request
from app.toolsets.supplies import Supplies

log = logging.getLogger(__name__)

_FETCH_SECONDS = 20
_QUOTED_CHARS = 300


class DescriptionUnavailable(Exception):
    """The description's URL gave nothing usable. That is the server's fault, so the rest of the config still loads."""


async def with_described_tools(name: str, toolset: ToolsetConfig, supplies: Supplies) -> ToolsetConfig:
    """Raises DescriptionUnavailable, or StartupError for a description that is part of the config."""
    if (api := toolset.openapi) is None:
        return toolset

    def choose(fetched: bytes) -> Chosen:
        root = api.inline if api.inline is not None else parse(_read(api.path) if api.path else fetched)
        return chosen_tools(name, Document(root), api, toolset)

    try:
        chosen = await asyncio.to_thread(
            choose, await fetch_description(api.url, api, toolset, supplies) if api.url else b""
        )
    except (Unusable, TimeoutError) as error:
        cause = supplies.redactor.hide(str(error))
        if api.url:
            raise DescriptionUnavailable(f"Its OpenAPI description cannot be used: {cause}") from None
        raise StartupError(f"toolsets.{name}.openapi: {api.path or 'inline'}: {cause}") from None
    for omission in chosen.omissions:
        log.warning("In the toolset %s, %s", name, supplies.redactor.hide(omission))
    return toolset.model_copy(update={"tools": (*toolset.tools, *chosen.tools)})


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unusable(f"it cannot be read: {error.strerror}") from None


async def fetch_description(url: str, api: OpenApiConfig, toolset: ToolsetConfig, supplies: Supplies) -> bytes:
    """The API's credentials go along only to the API's own origin."""

    def request_of(**http: object) -> Request:
        config = HttpConfig.model_validate({"ca_file": api.ca_file, **http})
        return HttpAction(config, {}, toolset, supplies, is_plan=True).request({})

    try:
        request = request_of(url=url)
        if request.url.origin() == request_of(url=api.base_url).url.origin():
            request = request_of(url=url, headers=api.headers, query=api.query)
        async with asyncio.timeout(_FETCH_SECONDS):
            outcome = await supplies.http_client.send(request, "read", half_bytes=MAX_BYTES // 2)
    except (UnusableValue, ValueError) as error:
        raise Unusable(str(error)) from None
    except TimeoutError:
        raise Unusable(f"its URL gave no answer within {_FETCH_SECONDS} seconds") from None
    if outcome.kind != "success":
        raise Unusable(" ".join(supplies.redactor.hide(outcome.text[:10_000]).split())[:_QUOTED_CHARS])
    return outcome.text.encode(errors="replace")
