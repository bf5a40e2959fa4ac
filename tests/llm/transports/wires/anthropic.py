"""Anthropic's Messages API. See https://platform.claude.com/docs/en/build-with-claude/thinking/reference/blocks."""

import hashlib
import json
import re

from tests.llm.transports.wires.wire import ANSWER, THOUGHT, Wire, halves, require, sse

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
FIELDS = {"model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "thinking", "metadata"}
FIELDS |= {"temperature", "top_p", "top_k", "stop_sequences", "output_config", "output_format", "service_tier"}


def _without_markers(value):
    if isinstance(value, dict):
        # A string is short for one text block.
        if isinstance(value.get("content"), str):
            value = value | {"content": [{"type": "text", "text": value["content"]}]}
        return {key: _without_markers(item) for key, item in value.items() if key != "cache_control"}
    return [_without_markers(item) for item in value] if isinstance(value, list) else value


def _thinking(body, position):
    """Several blocks, one redacted and one without text, signed over all that came before them."""
    prefix = _without_markers([body["system"], body["tools"], body["messages"][:position]])
    seal = hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()
    return [
        {"type": "thinking", "thinking": THOUGHT, "signature": f"first+{seal}=="},
        {"type": "redacted_thinking", "data": f"redacted+{seal}=="},
        {"type": "thinking", "thinking": "", "signature": f"silent+{seal}=="},
    ]


def _calls(key):
    return [
        {"type": "tool_use", "id": f"toolu_01{name}", "name": name, "input": {"key": key}} for name in ("read", "write")
    ]


class Anthropic(Wire):
    path = "/v1/messages"
    too_long = "prompt is too long: 215000 tokens > 200000 maximum"

    def error(self, status, message):
        kind = {400: "invalid_request_error", 429: "rate_limit_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def frames(self, request, body, key):
        require(request.headers.get("x-api-key") and request.headers.get("anthropic-version"), "a header is missing")
        require(body.get("max_tokens") and body.get("stream"), "max_tokens and stream are required")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 blocks may have cache_control")
        require(body.keys() <= FIELDS, f"{body.keys() - FIELDS}: Extra inputs are not permitted")
        require(body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"], "max_tokens must exceed budget")
        for tool in body.get("tools", ()):
            schema = tool.get("input_schema", {})
            require(schema.get("type") == "object", "input_schema.type: Field required")
            require(not schema.keys() & {"anyOf", "oneOf", "allOf"}, "input_schema does not support them at the top")
            for name in schema.get("properties", ()):
                require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name), "Property keys should match pattern")
        choice = body.get("tool_choice", {})
        require(not choice or body.get("tools"), "tool_choice may only be specified while providing tools")
        require(choice.get("type") != "none" or len(choice) == 1, "tool_choice.none: Extra inputs are not permitted")
        self._check_history(body)
        first = len(body["messages"]) == 1 and "tools" in body
        blocks = _thinking(body, len(body["messages"])) if "tools" in body else []
        blocks += _calls(key) if first else [{"type": "text", "text": ANSWER}]
        usage = {"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}
        message = {"id": "msg_01", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        events = [{"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}]
        for index, block in enumerate(blocks):
            start, deltas = _streamed(block)
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events += [{"type": "content_block_stop", "index": index}, {"type": "ping"}]
        ending = {"stop_reason": "tool_use" if first else "end_turn", "stop_sequence": None}
        events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 50}}, {"type": "message_stop"}]
        return [sse(event) for event in events]

    def _check_history(self, body):
        owed = []
        for position, message in enumerate(body["messages"]):
            blocks = message["content"]
            require(message["role"] == ("user", "assistant")[position % 2], "roles must alternate")
            require(blocks and all(block.get("text", "x").strip() for block in blocks), "text must not be empty")
            require([block.get("tool_use_id") for block in blocks[: len(owed)]] == owed, "tool_result must come first")
            owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
            require(all(re.fullmatch(r"[\w-]+", call_id) for call_id in owed), "a tool_use id is illegal")
            require(not owed or body.get("tools"), "tool_use blocks need tools")
            if any("thinking" in block["type"] for block in blocks):
                require(blocks[:3] == _thinking(body, position), f"messages.{position}.content.0: {BOUND}")
        require(body["messages"][-1]["role"] == "user", "the conversation must end with a user message")


def _streamed(block):
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"]) if half]
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return block | {"thinking": "", "signature": ""}, [*deltas, signature]
    if block["type"] == "tool_use":
        pieces = ["", *halves(json.dumps(block["input"]))]
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    return block, []
