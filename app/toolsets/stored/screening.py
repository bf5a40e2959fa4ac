"""Looks at a definition before it is validated, since validating can already read files and run templates."""

from collections.abc import Iterator

from pydantic import BaseModel

from app.config.env import Place
from app.config.faults import Fault
from app.config.http import HttpConfig
from app.config.mcp import McpConnection, McpServerConfig
from app.config.openapi import OpenApiConfig
from app.config.secrets import names_a_secret
from app.config.toolsets import ToolConfig, ToolsetConfig, is_template
from app.domain.json_types import Json
from app.templating.json_values import map_leaves
from app.toolsets.stored.templates import CREDENTIAL, as_operators_template

_SOURCE_KEYS = "description enabled effect timeout_seconds tags llm_instructions approval_required_tools tools config"
_TOOL_KEYS = "name description user_description effect idempotent timeout_seconds tags parameters input_schema"
# What may be used, rather than what may not, so that a key that the config gains later is closed here.
_OPEN_KEYS: dict[type[BaseModel], str] = {
    ToolsetConfig: f"{_SOURCE_KEYS} openapi",
    ToolConfig: f"{_TOOL_KEYS} http plan undo",
    HttpConfig: "method url headers query body fixed error_when filter reply_headers",
    OpenApiConfig: "url inline base_url headers query reply_headers operations",
    McpServerConfig: f"{_SOURCE_KEYS} trust_annotations",
    McpConnection: "mode url headers oauth",
}
_CLOSED = "a stored toolset cannot use this key: it runs no program, reads no file and has no environment or proxy"
_IN_THE_CLEAR = "would be stored in the clear; put the value in `credentials`, and write {{ credentials.NAME }} here"


def is_mcp(body: Json) -> bool:
    return not isinstance(body.get("tools"), list) and "openapi" not in body and bool({"url", "config"} & body.keys())


def screened(body: Json) -> tuple[Json, list[Fault]]:
    """The definition in the config file's own terms, and what is wrong with it."""
    faults = [fault for place, part, kind in _parts(body) for fault in _closed_keys(place, part, kind)]
    mcp = is_mcp(body)

    def checked(leaf: object, place: Place) -> object:
        try:
            return _checked(leaf, place, mcp=mcp) if isinstance(leaf, str) else leaf
        except ValueError as error:
            faults.append(Fault(place, str(error)))
            return leaf

    return map_leaves(body, checked), faults


def _parts(body: Json) -> Iterator[tuple[Place, object, type[BaseModel]]]:
    if is_mcp(body):
        yield (), body, McpServerConfig
        yield ("config",), body.get("config"), McpConnection
        return
    yield (), body, ToolsetConfig
    yield ("openapi",), body.get("openapi"), OpenApiConfig
    for index, tool in enumerate(body["tools"] if isinstance(body.get("tools"), list) else ()):
        if isinstance(tool, dict):
            for place, action in ((("tools", index), tool), (("tools", index, "plan"), tool.get("plan"))):
                yield place, action, ToolConfig
                yield (*place, "http"), action.get("http") if isinstance(action, dict) else None, HttpConfig


def _closed_keys(place: Place, part: object, kind: type[BaseModel]) -> Iterator[Fault]:
    for key in part if isinstance(part, dict) else ():
        if key in kind.model_fields and key not in _OPEN_KEYS[kind].split():
            yield Fault((*place, key), _CLOSED)


def _checked(text: str, place: Place, *, mcp: bool) -> str:
    if place[:2] == ("openapi", "inline"):
        return text
    match place:
        case (*_, "headers", str(header)) if header.lower() == "host":
            raise ValueError("a stored toolset cannot set this header")
        case (*_, "headers", str(key)) | ("config", "oauth", str(key)) if names_a_secret(key) and "{{" not in text:
            raise ValueError(_IN_THE_CLEAR)
    is_sent = _is_sent(place, mcp=mcp)
    if not is_sent and CREDENTIAL.search(text) and place[-1] != "description":
        raise ValueError("a credential can go only into a URL, a header, a query or a body")
    if mcp and is_sent and "{{" in CREDENTIAL.sub("", text):
        raise ValueError("only {{ credentials.NAME }} is filled in here")
    return as_operators_template(text) if not mcp and is_template(place) else text


def _is_sent(place: Place, *, mcp: bool) -> bool:
    match place:
        case ("url",) | ("config", "url") | ("config", "headers", _) | ("config", "oauth", "client_secret"):
            return mcp
        case ("tools", _, "http", *_) | ("tools", _, "plan", "http", *_) | ("openapi", *_):
            return not mcp and is_template(place)
    return False
