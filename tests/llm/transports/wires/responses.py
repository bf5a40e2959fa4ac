"""OpenAI's Responses API. See https://cookbook.openai.com/examples/responses_api/reasoning_items."""

import json

from tests.llm.transports.wires.wire import ANSWER, THOUGHT, Wire, halves, require, sse

REASONING = [
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": THOUGHT}]},
    {"type": "reasoning", "id": "rs_2", "summary": []},
]


def encrypted(item):
    return item | {"encrypted_content": f"gAAAA-{item['id']}=="}


class Responses(Wire):
    path = "/v1/responses"
    too_long = "Your input exceeds the context window of this model. Please adjust your input and try again."

    def error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error" if status == 400 else "server_error"}}

    def frames(self, request, body, key):
        require(request.headers.get("Authorization", "").startswith("Bearer "), "the API key is missing")
        require(not {"messages", "max_tokens", "response_format"} & body.keys(), "a chat parameter is unknown here")
        require(all("name" in tool for tool in body.get("tools", ())), "Missing required parameter: tools[].name")
        require("stream_options" not in body and "reasoning_effort" not in body, "Unknown parameter")
        require(all(tool.get("strict") is not None for tool in body.get("tools", ())), "strict is left to the server")
        require(body.get("store") is False, "the request would be stored")
        self._check_history(body)
        if any(item.get("type") == "function_call" for item in body["input"]) or not body.get("tools"):
            content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
            items = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}]
        else:
            wanted = "reasoning.encrypted_content" in body.get("include", ())
            items = [encrypted(item) if wanted else item for item in REASONING]
            call = {"type": "function_call", "status": "completed", "arguments": json.dumps({"key": key})}
            items += [
                call | {"id": f"fc_{name}", "call_id": f"call_{name}", "name": name} for name in ("read", "write")
            ]
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        usage |= {"input_tokens_details": {"cached_tokens": 600}, "output_tokens_details": {"reasoning_tokens": 20}}
        events = [{"type": "response.created", "response": response | {"status": "in_progress"}}]
        for index, item in enumerate(items):
            events += [event | {"output_index": index} for event in _streamed(item)]
        ending = {"status": "completed", "output": items, "usage": usage}
        events.append({"type": "response.completed", "response": response | ending})
        return [sse(event | {"sequence_number": number}) for number, event in enumerate(events)]

    def _check_history(self, body):
        def call_ids(kind):
            return [item["call_id"] for item in body["input"] if item.get("type") == kind]

        require(call_ids("function_call") == call_ids("function_call_output"), "No tool output found for a call")
        for item in body["input"]:
            if isinstance(item.get("content"), list) and item["type"] == "message":
                legal = {"output_text"} if item["role"] == "assistant" else {"input_text", "input_image"}
                require({part["type"] for part in item["content"]} <= legal, f"Supported values are: {legal}")
            if item.get("type") == "reasoning" and body.get("store") is False:
                require(item.get("encrypted_content"), f"Item with id {item.get('id')} not found")


def _streamed(item):
    if item["type"] == "reasoning":
        start, kind, place = {"summary": []}, "reasoning_summary_text", {"summary_index": 0}
        text = "".join(part["text"] for part in item["summary"])
    elif item["type"] == "function_call":
        start, kind, place, text = {"arguments": ""}, "function_call_arguments", {}, item["arguments"]
    else:
        start, kind, place, text = {"content": []}, "output_text", {"content_index": 0}, item["content"][0]["text"]
    yield {"type": "response.output_item.added", "item": item | start}
    for half in filter(None, halves(text)):
        yield {"type": f"response.{kind}.delta", "item_id": item["id"], "delta": half, **place}
    yield {"type": "response.output_item.done", "item": item}
