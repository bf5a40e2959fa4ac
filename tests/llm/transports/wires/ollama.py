"""Ollama's chat API. See docs/capabilities/tool-calling.mdx in https://github.com/ollama/ollama."""

import json

from tests.llm.transports.wires.wire import ANSWER, THOUGHT, Wire, halves, require


class Ollama(Wire):
    path = "/api/chat"
    content_type = "application/x-ndjson"
    too_long = "the input length exceeds the context length"

    def error(self, status, message):
        return {"error": message}

    def frames(self, request, body, key):
        for message in body["messages"]:
            require(isinstance(message.get("content", ""), str), "content must be a string")
            for call in message.get("tool_calls", ()):
                require(isinstance(call["function"]["arguments"], dict), "arguments must be an object")
        # A format constrains the whole output, so no call can be written under one.
        if len(body["messages"]) == 2 and body.get("tools") and "format" not in body:
            calls = [
                {"function": {"index": index, "name": name, "arguments": {"key": key}}}
                for index, name in enumerate(("read", "write"))
            ]
            messages = [{"thinking": THOUGHT}, *({"tool_calls": [call]} for call in calls), {}]
        else:
            messages = [*({"content": half} for half in halves(ANSWER)), {}]
        head = {"model": body["model"], "created_at": "2026-01-01T00:00:00Z", "done": False}
        lines = [head | {"message": {"role": "assistant", "content": "", **message}} for message in messages]
        lines[-1] |= {"done": True, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 50}
        return [json.dumps(line) + "\n" for line in lines]
