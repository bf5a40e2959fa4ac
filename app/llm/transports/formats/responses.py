"""OpenAI's Responses API."""

from yarl import URL

from app.domain.json_types import Json
from app.llm.profile import Profile
from app.llm.transports.formats.chat import OPENAI
from app.llm.transports.formats.wire_format import WireFormat, delta_chunk, output_limit, parts_of, url_under
from app.llm.transports.history import text_of

_REASONING_FIELDS = ("id", "type", "summary", "encrypted_content")


class Responses(WireFormat):
    """The format of the `responses` transport."""

    title = "Responses"

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        # The places of the items whose content came in deltas. Some servers send an item only whole.
        self._streamed: set[int | None] = set()
        self._has_text = False

    def url(self) -> URL:
        return url_under(self.profile.api_base or OPENAI, "responses")

    def body(self, payload: Json) -> Json:
        choice = payload.get("tool_choice")
        body = {
            "model": self.profile.model,
            "stream": True,
            "input": [item for message in payload["messages"] for item in _items(message)],
            "max_output_tokens": output_limit(payload),
            "tools": [{"type": "function", **tool["function"]} for tool in payload.get("tools", ())] or None,
            "tool_choice": {"type": "function", **choice["function"]} if isinstance(choice, dict) else choice,
            "parallel_tool_calls": payload.get("parallel_tool_calls"),
        }
        if wanted := payload.get("response_format"):
            described = {"strict": False, **wanted["json_schema"]} if wanted["type"] == "json_schema" else {}
            body["text"] = {"format": {"type": wanted["type"], **described}}
        return self.with_settings(body)

    def chunk(self, event: Json) -> Json | None:
        place = event.get("output_index")
        match event.get("type"):
            case "response.output_text.delta":
                self._streamed.add(place)
                self._has_text = True
                return delta_chunk(content=event["delta"])
            case "response.function_call_arguments.delta":
                self._streamed.add(place)
                return delta_chunk(tool_calls=[{"index": place, "function": {"arguments": event["delta"]}}])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return delta_chunk(reasoning_content=event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                return delta_chunk(reasoning_content="\n\n")
            case "response.refusal.delta":
                return delta_chunk(refusal=event["delta"])
            case "response.output_item.added" if event["item"]["type"] == "function_call":
                return _call_chunk(event["item"], place, arguments=None)
            case "response.output_item.added" if event["item"]["type"] == "message" and self._has_text:
                return delta_chunk(content="\n\n")
            case "response.output_item.done":
                return self._finished(event["item"], place)
            case "response.completed" | "response.incomplete" | "response.failed":
                self.ended = True
                return _ending(event["response"], event["type"].removeprefix("response."))
            case "error":
                return {"error": event.get("error") or event}
            case "keepalive":
                return None
        return {"error": event.get("error")}

    def _finished(self, item: Json, place: int | None) -> Json:
        is_new = place not in self._streamed
        if item["type"] == "reasoning":
            return delta_chunk(reasoning_items=[{key: item[key] for key in _REASONING_FIELDS if key in item}])
        if item["type"] == "function_call" and is_new:
            return _call_chunk(item, place, item["arguments"])
        if item["type"] == "message":
            text = "".join(part.get("text", "") for part in item["content"]) if is_new else ""
            return delta_chunk(content=text, extra_content={"phase": item["phase"]} if item.get("phase") else None)
        return {}


def _call_chunk(item: Json, place: int | None, arguments: str | None) -> Json:
    function = {"name": item["name"], "arguments": arguments}
    return delta_chunk(tool_calls=[{"index": place, "id": item["call_id"], "function": function}])


def _ending(response: Json, status: str) -> Json:
    counts = response.get("usage") or {}
    return {
        "error": response.get("error"),
        "choices": [{"finish_reason": (response.get("incomplete_details") or {}).get("reason") or status}],
        "usage": {
            "prompt_tokens": counts.get("input_tokens"),
            "completion_tokens": counts.get("output_tokens"),
            "prompt_tokens_details": counts.get("input_tokens_details"),
        },
    }


def _items(message: Json) -> list[Json]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": text_of(message)}]
    if message["role"] != "assistant":
        return [{"type": "message", "role": message["role"], "content": list(map(_input_part, parts_of(message)))}]
    # The provider has stored nothing, so an item without its content is of no use to it.
    items = [item for item in message.get("reasoning_items", ()) if item.get("encrypted_content")]
    if text := text_of(message):
        phase = {"phase": phase} if (phase := message.get("extra_content", {}).get("phase")) else {}
        items.append({"type": "message", "role": "assistant", "content": text, **phase})
    calls = message.get("tool_calls", ())
    return items + [{"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls]


def _input_part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    image = part["image_url"]
    return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
