"""Anthropic's Messages API."""

from itertools import groupby
from typing import ClassVar

import orjson
from yarl import URL

from app.domain.json_types import Json
from app.llm.profile import Profile
from app.llm.transports.formats.wire_format import (
    WireFormat,
    delta_chunk,
    inline_image,
    output_limit,
    parts_of,
    url_under,
)

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(WireFormat):
    """The format of the `anthropic` transport."""

    title = "Messages"
    fixed_headers: ClassVar = {"anthropic-version": "2023-06-01"}

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._counts: dict[str, int] = {}

    def url(self) -> URL:
        return url_under(self.profile.api_base or "https://api.anthropic.com", "v1/messages")

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def body(self, payload: Json) -> Json:
        body: Json = {"model": self.profile.model, "stream": True, "messages": []}
        body["max_tokens"] = output_limit(payload) or self.profile.max_output_tokens
        for role, run in groupby(payload["messages"], lambda sent: "user" if sent["role"] == "tool" else sent["role"]):
            blocks = [block for message in run for block in _blocks(message)]
            if role == "system":
                body["system"] = [*body.get("system", ()), *blocks]
            else:
                body["messages"].append({"role": role, "content": blocks})
        if tools := payload.get("tools"):
            body |= {"tools": [_tool(tool["function"]) for tool in tools], "tool_choice": _tool_choice(payload)}
        if described := payload.get("response_format", {}).get("json_schema"):
            body["output_config"] = {"format": {"type": "json_schema", "schema": described["schema"]}}
        return self.with_settings(body)

    def chunk(self, event: Json) -> Json | None:
        match event.get("type"):
            case "content_block_delta":
                return _piece(event["delta"], event["index"])
            case "content_block_start":
                return _piece(event["content_block"], event["index"])
            case "message_start":
                return {"usage": self._usage(event["message"].get("usage"))}
            case "message_delta":
                details = event["delta"].get("stop_details") or {}
                refusal = details.get("explanation") if details.get("type") == "refusal" else None
                choice = {"finish_reason": event["delta"].get("stop_reason"), "delta": {"refusal": refusal}}
                return {"choices": [choice], "usage": self._usage(event.get("usage"))}
            case "message_stop":
                self.ended = True
        return event if event.get("error") else None

    def _usage(self, reported: Json | None) -> Json:
        """A later event repeats only some of the counts, and `input_tokens` leaves out the cached ones."""
        self._counts |= {key: count for key, count in (reported or {}).items() if count}
        return {
            "prompt_tokens": sum(self._counts.get(key, 0) for key in _PROMPT_COUNTS),
            "completion_tokens": self._counts.get("output_tokens"),
            "cached_tokens": self._counts.get("cache_read_input_tokens"),
            "cache_write_tokens": self._counts.get("cache_creation_input_tokens"),
        }


def _piece(piece: Json, index: int) -> Json:
    """The start of a content block, or more of one."""
    match piece["type"]:
        case "text_delta" | "text":
            return delta_chunk(content=piece["text"])
        case "input_json_delta":
            return delta_chunk(tool_calls=[{"index": index, "function": {"arguments": piece["partial_json"]}}])
        case "tool_use":
            function = {"name": piece["name"], "arguments": piece.get("input") or None}
            return delta_chunk(tool_calls=[{"index": index, "id": piece["id"], "function": function}])
        case "thinking" | "thinking_delta" | "signature_delta":
            block = piece | {"type": "thinking", "index": index}
            return delta_chunk(reasoning_content=piece.get("thinking"), thinking_blocks=[block])
        case "redacted_thinking":
            return delta_chunk(thinking_blocks=[piece])
    return {}


def _blocks(message: Json) -> list[Json]:
    blocks = [_image(part) if part["type"] == "image_url" else part for part in parts_of(message)]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        # A cache marker belongs on the result, not within it.
        content = [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]
        return [result | {"content": content} | _marker_of(blocks[-1] if blocks else {})]
    calls = [
        {"type": "tool_use", "id": call["id"], "name": function["name"], "input": orjson.loads(function["arguments"])}
        for call in message.get("tool_calls", ())
        for function in [call["function"]]
    ]
    return [*message.get("thinking_blocks", ()), *blocks, *calls]


def _image(part: Json) -> Json:
    url = part["image_url"]["url"]
    inline = inline_image(url)
    source = {"type": "base64", "media_type": inline[0], "data": inline[1]} if inline else {"type": "url", "url": url}
    return {"type": "image", "source": source} | _marker_of(part)


def _marker_of(part: Json) -> Json:
    return {"cache_control": part["cache_control"]} if "cache_control" in part else {}


def _tool(function: Json) -> Json:
    schema = function.get("parameters") or {}
    # Alternatives are refused at the top of a schema. Their properties are still shown, and admission checks the rest.
    branches = [branch for key in _ALTERNATIVES for branch in schema.get(key, ()) if isinstance(branch, dict)]
    properties = {name: item for part in (*branches, schema) for name, item in part.get("properties", {}).items()}
    schema = {key: value for key, value in schema.items() if key not in _ALTERNATIVES}
    return {
        "type": "custom",
        "name": function["name"],
        "description": function.get("description") or "",
        "input_schema": schema | {"type": "object", "properties": properties},
    } | ({"strict": True} if function.get("strict") else {})


def _tool_choice(payload: Json) -> Json | None:
    choice = payload.get("tool_choice", "auto")
    serial = {"disable_parallel_tool_use": True} if payload.get("parallel_tool_calls") is False else {}
    if isinstance(choice, dict):
        return {"type": "tool", "name": choice["function"]["name"], **serial}
    if choice == "none":
        return {"type": "none"}
    return {"type": "any" if choice == "required" else "auto", **serial} if serial or choice != "auto" else None
