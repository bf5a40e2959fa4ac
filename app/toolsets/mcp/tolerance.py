"""Mends a server's answers before the SDK validates them, which would refuse a whole answer for one odd item."""

import logging
from typing import Any

import mcp_types
import orjson
from mcp.client import MCPMessage, SendNext
from pydantic import TypeAdapter, ValidationError

from app.domain.json_types import Json

log = logging.getLogger(__name__)

_BLOCK: TypeAdapter[mcp_types.ContentBlock] = TypeAdapter(mcp_types.ContentBlock)
_HINTS = ("readOnlyHint", "idempotentHint")


class Tolerance:
    """The SDK's middleware for one server."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._reported: set[str] = set()

    async def __call__(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        answer = await call_next(message)
        if message.method == "tools/list" and isinstance(answer.get("tools"), list):
            return answer | {"tools": [tool for listed in answer["tools"] if (tool := self._tool(listed))]}
        if message.method == "tools/call" and answer.keys() & {"content", "structuredContent"}:
            return _result(answer)
        return answer

    def _tool(self, listed: object) -> Json | None:
        """Only the members that Inquest reads, so that no other can spoil it."""
        if not isinstance(listed, dict) or not isinstance(name := listed.get("name"), str):
            self._warn_once("a tool with no name is left out")
            return None
        schema = _input_schema(listed.get("inputSchema") or {})
        if schema is None:
            self._warn_once(f"the tool {name[:100]!r} is left out: its schema is not that of an object")
            return None
        hints = listed["annotations"] if isinstance(listed.get("annotations"), dict) else {}
        return {
            "name": name,
            "inputSchema": schema,
            "annotations": {hint: hints[hint] for hint in _HINTS if isinstance(hints.get(hint), bool)},
            **{key: listed[key] for key in ("title", "description") if isinstance(listed.get(key), str)},
        }

    def _warn_once(self, why: str) -> None:
        if why not in self._reported:
            self._reported.add(why)
            log.warning("%s: %s", self._server, why)


def _input_schema(schema: object) -> Json | None:
    if not isinstance(schema, dict):
        return None
    # Go writes an empty list or map as null, and PHP an empty map as a list.
    empty = [key for key in ("type", "required", "$schema") if schema.get(key, True) is None]
    empty += ["properties"] if schema.get("properties", True) in (None, []) else []
    schema = {key: value for key, value in schema.items() if key not in empty}
    kind, properties, required = schema.get("type", "object"), schema.get("properties", {}), schema.get("required", [])
    is_usable = (
        "object" in (kind if isinstance(kind, list) else [kind])
        and isinstance(schema.get("$schema", ""), str)
        and isinstance(properties, dict)
        and all(isinstance(part, dict | bool) for part in properties.values())
        and isinstance(required, list)
        and all(isinstance(name, str) for name in required)
    )
    return schema | {"type": "object"} if is_usable else None


def _result(answer: Json) -> Json:
    content = answer.get("content") or []
    result = answer | {"content": [_block(block) for block in (content if isinstance(content, list) else [content])]}
    if not isinstance(structured := answer.get("structuredContent"), dict | None):
        result["structuredContent"] = {"result": structured}
    return result


def _block(block: object) -> object:
    if isinstance(block, dict) and "type" in block:
        block = {key: value for key, value in block.items() if key not in ("annotations", "_meta", "icons")}
        try:
            _BLOCK.validate_python(block, by_name=False)
            return block
        except ValidationError:
            if isinstance(block.get("data"), str):
                return {"type": "text", "text": f"[{block['type']} content left out]"}
    return {"type": "text", "text": block if isinstance(block, str) else orjson.dumps(block).decode()}
