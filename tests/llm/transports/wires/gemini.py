"""Gemini's generateContent API. See https://ai.google.dev/gemini-api/docs/thought-signatures."""

import base64

from tests.llm.transports.wires.wire import ANSWER, THOUGHT, Wire, halves, require, sse

CALL_SIGNATURE = "Q2FsbCtzaWduYXR1cmU/Pz8+Pg=="
TEXT_SIGNATURE = "VGV4dCtzaWduYXR1cmU/Pz8+Pg=="
UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()
FIELDS = {"contents", "system_instruction", "tools", "tool_config", "generation_config", "safety_settings"}


def snake_case(name):
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)


def field(part, name):
    """The API takes each field in camel case or in snake case."""
    return part.get(name, part.get(snake_case(name)))


class Gemini(Wire):
    path = "/v1beta/models/{model}:streamGenerateContent"
    too_long = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."

    def frames(self, request, body, key):
        require(request.headers.get("x-goog-api-key") or request.query.get("key"), "the API key is missing")
        require(request.query.get("alt") == "sse", "alt=sse is needed for a stream of events")
        unknown = {snake_case(name) for name in body} - FIELDS
        require(not unknown, f"Invalid JSON payload received. Unknown name {unknown}")
        for declaration in (item for tool in body.get("tools", ()) for item in field(tool, "functionDeclarations")):
            schema = field(declaration, "parametersJsonSchema")
            require(not schema or "parameters" not in declaration, "the two kinds of parameters are exclusive")
            require("additionalProperties" not in declaration.get("parameters", {}), "Unknown name in parameters")
            require(not schema or schema["type"] == "object", "the schema must describe an object")
        self._check_history(body["contents"])
        if len(body["contents"]) == 1 and "tools" in body:
            read, write = ({"functionCall": {"name": name, "args": {"key": key}}} for name in ("read", "write"))
            # Only the first of parallel calls is signed.
            parts = [{"text": THOUGHT, "thought": True}, read | {"thoughtSignature": CALL_SIGNATURE}, write]
            parts.append({"text": ""})
        else:
            parts = [*({"text": half} for half in halves(ANSWER)), {"text": "", "thoughtSignature": TEXT_SIGNATURE}]
        chunks = [{"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]} for part in parts]
        chunks[-1]["candidates"][0]["finishReason"] = "STOP"
        chunks[-1]["usageMetadata"] = {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 600,
            "candidatesTokenCount": 30,
            "thoughtsTokenCount": 20,
            "totalTokenCount": 1050,
        }
        return [sse(chunk) for chunk in chunks]

    def _check_history(self, contents):
        owed = []
        for content in contents:
            require(content["parts"], "parts must not be empty")
            require(content["role"] in ("user", "model"), "Please use a valid role: user, model.")
            for signature in filter(None, (field(part, "thoughtSignature") for part in content["parts"])):
                require(signature in (CALL_SIGNATURE, TEXT_SIGNATURE, UNSIGNED), "Corrupted thought signature.")
            answered = [field(part, "functionResponse") for part in content["parts"]]
            require([response["name"] for response in answered if response] == owed, "each call needs its response")
            calls = [part for part in content["parts"] if field(part, "functionCall")]
            owed = [field(part, "functionCall")["name"] for part in calls]
            require(not calls or field(calls[0], "thoughtSignature"), "Function call is missing a thought_signature")
        require(not owed, "each call needs its response")
