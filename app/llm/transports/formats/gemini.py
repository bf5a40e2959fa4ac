"""Gemini's generateContent API.

Thought signatures are kept in the fields that LiteLLM uses, so that either transport resumes the other's history.
"""

import base64
import mimetypes
from itertools import groupby

import orjson
from yarl import URL

from app.domain.json_types import Json
from app.llm.transports.formats.wire_format import WireFormat, inline_image, output_limit, parts_of, url_under
from app.llm.transports.history import NO_SIGNATURE, SIGNATURE_IN_ID, text_of

_GEMINI = "https://generativelanguage.googleapis.com/v1beta"
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}


class Gemini(WireFormat):
    """The format of the `gemini` transport."""

    title = "generateContent"
    _calls = 0

    def url(self) -> URL:
        route = f"models/{self.profile.model}:streamGenerateContent"
        return url_under(self.profile.api_base or _GEMINI, route).update_query(alt="sse")

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def body(self, payload: Json) -> Json:
        generation: Json = {"maxOutputTokens": limit} if (limit := output_limit(payload)) else {}
        if wanted := payload.get("response_format"):
            generation["responseMimeType"] = "application/json"
            if described := wanted.get("json_schema"):
                generation["responseJsonSchema"] = described["schema"]
        body: Json = {"contents": [], "generationConfig": generation}
        names = {call["id"]: call["function"]["name"] for m in payload["messages"] for call in m.get("tool_calls", ())}
        for role, run in groupby(payload["messages"], lambda message: message["role"]):
            parts = [part for message in run for part in _parts(message, names)]
            if role == "system":
                body.setdefault("systemInstruction", {"parts": []})["parts"] += parts
            else:
                body["contents"].append({"role": "model" if role == "assistant" else "user", "parts": parts})
        if tools := payload.get("tools"):
            body["tools"] = [{"functionDeclarations": [_declaration(tool["function"]) for tool in tools]}]
        if isinstance(choice := payload.get("tool_choice"), dict):
            calling = {"mode": "ANY", "allowedFunctionNames": [choice["function"]["name"]]}
            body["toolConfig"] = {"functionCallingConfig": calling}
        elif choice:
            body["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[choice]}}
        return self.with_settings(body)

    def chunk(self, event: Json) -> Json:
        if event.get("error"):
            return event
        candidate = (event.get("candidates") or [{}])[0]
        delta = self._delta(candidate.get("content", {}).get("parts", ()))
        if blocked := event.get("promptFeedback", {}).get("blockReason"):
            delta["refusal"] = f"the prompt was blocked ({blocked})"
        chunk: Json = {"choices": [{"delta": delta, "finish_reason": candidate.get("finishReason")}]}
        if counts := event.get("usageMetadata"):
            chunk["usage"] = {
                "prompt_tokens": counts.get("promptTokenCount"),
                "completion_tokens": counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0),
                "cached_tokens": counts.get("cachedContentTokenCount"),
            }
        return chunk

    def _delta(self, parts: list[Json]) -> Json:
        delta: Json = {}
        texts: dict[str, list[str]] = {}
        for part in parts:
            signature = part.get("thoughtSignature")
            if call := part.get("functionCall"):
                fragment = {
                    "index": self._calls,
                    "id": call.get("id"),
                    "function": {"name": call.get("name"), "arguments": call.get("args")},
                    "provider_specific_fields": signature and {"thought_signature": signature},
                }
                delta.setdefault("tool_calls", []).append(fragment)
                self._calls += 1
                continue
            field = "reasoning_content" if part.get("thought") else "content"
            texts.setdefault(field, []).append(part.get("text", ""))
            if signature:
                delta.setdefault("provider_specific_fields", {"thought_signatures": []})
                delta["provider_specific_fields"]["thought_signatures"].append(signature)
        return delta | {field: "".join(pieces) for field, pieces in texts.items()}


def _parts(message: Json, names: dict[str, str]) -> list[Json]:
    if message["role"] == "tool":
        call_id = message["tool_call_id"]
        response = {"id": _bare(call_id), "name": names[call_id], "response": {"output": text_of(message)}}
        return [{"functionResponse": response}]
    parts = [{"text": part["text"]} if part["type"] == "text" else _image(part) for part in parts_of(message)]
    calls = [_call(call) for call in message.get("tool_calls", ())]
    # LiteLLM lists the signatures of the calls here too.
    listed = message.get("provider_specific_fields", {}).get("thought_signatures", ())
    of_calls = {call.get("thoughtSignature") for call in calls}
    if parts and (of_text := [signature for signature in listed if signature not in of_calls]):
        parts[-1]["thoughtSignature"] = of_text[-1]
    if calls:
        calls[0].setdefault("thoughtSignature", base64.b64encode(NO_SIGNATURE.encode()).decode())
    return parts + calls


def _call(call: Json) -> Json:
    function = call["function"]
    part = {
        "functionCall": {"id": _bare(call["id"]), "name": function["name"], "args": orjson.loads(function["arguments"])}
    }
    signature = call.get("provider_specific_fields", {}).get("thought_signature")
    return part | {"thoughtSignature": signature} if signature else part


def _bare(call_id: str) -> str:
    return call_id.partition(SIGNATURE_IN_ID)[0]


def _image(part: Json) -> Json:
    url = part["image_url"]["url"]
    if inline := inline_image(url):
        return {"inlineData": {"mimeType": inline[0], "data": inline[1]}}
    suffix = "." + url.partition("?")[0].rpartition(".")[2].lower()
    return {"fileData": {"mimeType": mimetypes.types_map.get(suffix, "image/jpeg"), "fileUri": url}}


def _declaration(function: Json) -> Json:
    # `parameters` would take only a part of JSON Schema.
    schema = {"type": "object"} | (function.get("parameters") or {})
    return {"name": function["name"], "description": function.get("description") or "", "parametersJsonSchema": schema}
