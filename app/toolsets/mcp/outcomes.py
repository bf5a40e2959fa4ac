"""What an MCP server's answer, or the lack of one, says about a call."""

import base64
import re
from urllib.parse import unquote

import httpx2
import mcp_types
import orjson
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic_core import to_json

from app.artifacts.kinds import name_for
from app.domain.files import File
from app.tools.tool import Outcome

# The SDK also makes these up itself, for a gateway's error or an answer that it cannot read.
_INCONCLUSIVE_CODES = (
    mcp_types.CONNECTION_CLOSED,
    mcp_types.REQUEST_TIMEOUT,
    mcp_types.PARSE_ERROR,
    mcp_types.INVALID_REQUEST,
    mcp_types.INTERNAL_ERROR,
)


def outcome_of(result: mcp_types.CallToolResult) -> Outcome:
    parts = [_part_of(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    if result.structured_content and not _repeats(result.structured_content, texts):
        texts.append(to_json(result.structured_content).decode())
    files = tuple(part for part in parts if isinstance(part, File))
    return Outcome("failure" if result.is_error else "success", "\n".join(texts), files=files)


def _repeats(structured: object, texts: list[str]) -> bool:
    """Servers are told to give their structured content as text too. Some wrap it in `result`, or give each item."""
    values = [*map(_parsed, texts)]
    if structured in values:
        return True
    inner = structured["result"] if isinstance(structured, dict) and structured.keys() == {"result"} else structured
    return bool(texts) and inner in (*texts, *values, texts, values)


def _parsed(text: str) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _part_of(block: mcp_types.ContentBlock) -> str | File:
    match block:
        case (
            mcp_types.TextContent(text=text)
            | mcp_types.EmbeddedResource(resource=mcp_types.TextResourceContents(text=text))
        ):
            return text
        case mcp_types.ResourceLink():
            return f"[a link to {block.name}: {block.uri}]"
        case mcp_types.EmbeddedResource(resource=mcp_types.BlobResourceContents() as resource):
            name = unquote(re.split("[?#]", str(resource.uri))[0].rstrip("/").rpartition("/")[2])
            return _file(name, resource.blob, resource.mime_type)
        case mcp_types.ImageContent() | mcp_types.AudioContent():
            return _file(name_for(block.type, block.mime_type), block.data, block.mime_type)
        case _:
            return "[content of an unknown kind left out]"


def _file(name: str, encoded: str, media_type: str | None) -> str | File:
    try:
        return File(name, base64.b64decode(encoded), media_type)
    except ValueError:
        return f"[The file {name} was not kept: it is not valid base64.]"


def was_not_received(error: Exception) -> bool:
    never_connected = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    # An OAuth error comes before the request, or after the server has turned its token away.
    was_turned_away = isinstance(error, SessionNotFoundError | OAuthError)
    return was_turned_away or (isinstance(error, ConnectionClosedError) and never_connected)


def is_servers_refusal(error: Exception) -> bool:
    return isinstance(error, MCPError) and error.code not in _INCONCLUSIVE_CODES and not was_not_received(error)
