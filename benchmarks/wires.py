"""How the scripted model reads a request and writes a reply in each provider's wire format.

`read` gives a request's last question, its tool results and its number of messages. A reply is `opening`, `text` for
each token, and `ending`, which takes the whole text and the calls as (id, name, arguments).
"""

import orjson

_PROMPT_TOKENS, _OUTPUT_TOKENS = 1000, 200


def _event(**event):
    name = b"event: %b\n" % event["type"].encode() if "type" in event else b""
    return b"%bdata: %b\n\n" % (name, orjson.dumps(event))


def _text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class Chat:
    route, base, model = "/v1/chat/completions", "/v1", "openai/scripted"

    def read(self, body):
        messages = body["messages"]
        question = next(message["content"] for message in reversed(messages) if message["role"] == "user")
        return question, [message["content"] for message in messages if message["role"] == "tool"], len(messages)

    def opening(self, has_text):
        return self._delta(role="assistant", content="")

    def text(self, token):
        return self._delta(content=token)

    def ending(self, text, calls):
        for index, (call_id, name, arguments) in enumerate(calls):
            opening = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
            yield self._delta(tool_calls=[{"index": index, **opening}])
            yield self._delta(
                tool_calls=[{"index": index, "function": {"arguments": orjson.dumps(arguments).decode()}}]
            )
        yield self._delta("tool_calls" if calls else "stop")
        usage = {"prompt_tokens": _PROMPT_TOKENS, "completion_tokens": _OUTPUT_TOKENS}
        yield self._chunk(choices=[], usage=usage | {"total_tokens": sum(usage.values())})
        yield b"data: [DONE]\n\n"

    def _chunk(self, **members):
        return _event(id="chatcmpl-0", object="chat.completion.chunk", created=0, model="scripted", **members)

    def _delta(self, finish_reason=None, **delta):
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


class Anthropic:
    route, base, model = "/v1/messages", "", "anthropic/claude-sonnet-5-5"

    def read(self, body):
        contents = [message["content"] for message in body["messages"] if message["role"] == "user"]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = [_text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]
        return next(filter(None, map(_text_of, reversed(contents)))), results, len(body["messages"])

    def opening(self, has_text):
        message = {"id": "msg_0", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": []}
        usage = {"input_tokens": _PROMPT_TOKENS, "output_tokens": 1}
        block = _event(type="content_block_start", index=0, content_block={"type": "text", "text": ""})
        return _event(type="message_start", message=message | {"usage": usage}) + (block if has_text else b"")

    def text(self, token):
        return _event(type="content_block_delta", index=0, delta={"type": "text_delta", "text": token})

    def ending(self, text, calls):
        if text:
            yield _event(type="content_block_stop", index=0)
        for index, (call_id, name, arguments) in enumerate(calls, start=1 if text else 0):
            block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": orjson.dumps(arguments).decode()}
            yield _event(type="content_block_start", index=index, content_block=block)
            yield _event(type="content_block_delta", index=index, delta=delta)
            yield _event(type="content_block_stop", index=index)
        delta = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
        yield _event(type="message_delta", delta=delta, usage={"output_tokens": _OUTPUT_TOKENS})
        yield _event(type="message_stop")


class Gemini:
    route, base, model = "/v1beta/models/{model}:streamGenerateContent", "/v1beta", "gemini/gemini-3.8-flash"

    def read(self, body):
        parts = [part for content in body["contents"] if content["role"] == "user" for part in content["parts"]]
        responses = filter(None, (part.get("functionResponse") or part.get("function_response") for part in parts))
        results = [text for response in responses for text in response["response"].values()]
        return next(part["text"] for part in reversed(parts) if "text" in part), results, len(body["contents"])

    def opening(self, has_text):
        return b""

    def text(self, token):
        return self._chunk([{"text": token}])

    def ending(self, text, calls):
        parts = [{"functionCall": {"id": call_id, "name": name, "args": given}} for call_id, name, given in calls]
        first, *others = parts or [{"text": ""}]
        yield self._chunk([first | {"thoughtSignature": "c2lnbmF0dXJl"}, *others], finishReason="STOP")

    def _chunk(self, parts, **ending):
        usage = {"promptTokenCount": _PROMPT_TOKENS, "candidatesTokenCount": _OUTPUT_TOKENS}
        return _event(
            candidates=[{"index": 0, "content": {"role": "model", "parts": parts}, **ending}],
            usageMetadata=usage | {"totalTokenCount": sum(usage.values())},
            modelVersion="gemini-3.8-flash",
        )


class Responses:
    route, base, model = "/v1/responses", "/v1", "openai/responses/gpt-5.5"

    def read(self, body):
        items = body["input"]
        question = next(_text_of(item["content"]) for item in reversed(items) if item.get("role") == "user")
        results = [_text_of(item["output"]) for item in items if item.get("type") == "function_call_output"]
        return question, results, len(items)

    def opening(self, has_text):
        added = self._event("output_item.added", output_index=0, item=self._message([], "in_progress"))
        return self._event("created", response=self._response([], "in_progress")) + (added if has_text else b"")

    def text(self, token):
        return self._event("output_text.delta", item_id="msg_0", output_index=0, content_index=0, delta=token)

    def ending(self, text, calls):
        items = [self._message([{"type": "output_text", "text": text, "annotations": []}], "completed")] if text else []
        if text:
            yield self._event("output_item.done", output_index=0, item=items[0])
        for call_id, name, arguments in calls:
            place, given = {"output_index": len(items)}, orjson.dumps(arguments).decode()
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
            items.append(item | {"arguments": given, "status": "completed"})
            yield self._event("output_item.added", item=item | {"arguments": ""}, **place)
            yield self._event("function_call_arguments.delta", item_id=item["id"], delta=given, **place)
            yield self._event("output_item.done", item=items[-1], **place)
        usage = {"input_tokens": _PROMPT_TOKENS, "output_tokens": _OUTPUT_TOKENS}
        usage["total_tokens"] = sum(usage.values())
        yield self._event("completed", response=self._response(items, "completed") | {"usage": usage})

    def _event(self, kind, **members):
        return _event(type=f"response.{kind}", sequence_number=0, **members)

    def _message(self, content, status):
        return {"type": "message", "id": "msg_0", "role": "assistant", "status": status, "content": content}

    def _response(self, output, status):
        head = {"id": "resp_0", "object": "response", "created_at": 1, "model": "gpt-5.5"}
        return head | {"status": status, "output": output}


WIRES = {"chat": Chat(), "anthropic": Anthropic(), "gemini": Gemini(), "responses": Responses()}
