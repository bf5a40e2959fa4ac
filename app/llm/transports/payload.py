"""One request in OpenAI's chat shape, which every transport takes."""

from collections.abc import Set

import orjson

from app.domain.json_types import Json
from app.llm.model import Request
from app.llm.profile import Profile
from app.llm.property_names import aliases_in, arguments_with, schema_with
from app.llm.provider_rules import Dispensable
from app.llm.route import OLLAMA
from app.llm.structured import format_in_words
from app.llm.transports.history import wire_messages
from app.llm.transports.roles import in_strict_order
from app.llm.transports.strict import is_strict, with_strict

_CACHE_MARKER = {"cache_control": {"type": "ephemeral"}}
_SMALL_OUTPUT_LIMIT = 4_096
# OpenAI's limit.
_MOST_TOOLS = 128


def build_payload(profile: Profile, request: Request, without: Set[Dispensable]) -> Json:
    """`without` is what the provider refuses. A tool choice or a format is then asked for in words."""
    history = wire_messages(request.messages, profile.origin, without)
    payload: Json = {"stream": True, "stream_options": {"include_usage": True}}
    payload |= _output_limit(profile, without) | profile.settings
    payload |= _tool_fields(profile, request, history)
    if "tools" not in payload:
        payload.pop("parallel_tool_calls", None)
    elif "odd_property_names" in without:
        _alias_properties(payload["tools"], history)

    system = request.system
    if "tool_choice" in without and (words := _choice_in_words(payload.get("tool_choice"))):
        system = f"{system}\n\n{words}"
    if (wanted := request.response_format) and wanted["type"] != "text":
        native_format = _takes_format(profile, wanted) and "response_format" not in without
        if native_format:
            payload["response_format"] = _named(wanted)
        # OpenAI refuses `json_object` unless the prompt asks for JSON too.
        if not native_format or wanted["type"] == "json_object":
            system = f"{system}\n\n{format_in_words(wanted)}"

    ending = request.system_ending
    if ending and not profile.cache_markers:
        system, ending = f"{system}\n\n{ending}", ""
    opening: list[Json] = (
        [{"role": "user" if "system_role" in without else "system", "content": system}] if system else []
    )
    if "system_role" in without:
        opening, history = [], in_strict_order(opening + history)
    messages = opening + (in_strict_order(history) if "loose_role_order" in without else history)
    if profile.cache_markers:
        # The first marker covers the tools and the system prompt, and the last lets the next step reuse this one.
        for place in {0, len(messages) - 1}:
            messages[place] = _with_cache_marker(messages[place])
        if ending:
            messages[0]["content"].append({"type": "text", "text": ending})
    payload["messages"] = messages
    # Only a gateway's chat API may be asked without `store`. OpenAI's own, and any Responses API, would keep the data.
    left_out = without if profile.api_base and not profile.uses_responses_api else without - {"store"}
    return {key: value for key, value in payload.items() if value is not None and key not in left_out}


def _output_limit(profile: Profile, without: Set[Dispensable]) -> Json:
    if not profile.output_field:
        return {}
    limit = profile.max_output_tokens
    if "large_output_limit" in without and not profile.config.max_output_tokens:
        limit = min(limit, _SMALL_OUTPUT_LIMIT)
    return {"max_completion_tokens" if "max_tokens" in without else profile.output_field: limit}


def _alias_properties(tools: list[Json], history: list[Json]) -> None:
    """Replaces the tools that need aliases, and the arguments of their earlier calls."""
    for place, tool in enumerate(tools):
        function = tool["function"]
        if aliases := aliases_in(function):
            tools[place] = tool | {"function": function | {"parameters": schema_with(function["parameters"], aliases)}}
            for called in (call["function"] for sent in history for call in sent.get("tool_calls", ())):
                if called["name"] == function["name"]:
                    renamed = arguments_with(orjson.loads(called["arguments"]), aliases)
                    called["arguments"] = orjson.dumps(renamed).decode()


def _tool_fields(profile: Profile, request: Request, history: list[Json]) -> Json:
    tools, choice = request.tools, request.tool_choice
    if not tools:
        # Providers refuse a history of calls without tools.
        names = dict.fromkeys(call["function"]["name"] for sent in history for call in sent.get("tool_calls", ()))
        tools, choice = [_retired_tool(name) for name in names][:_MOST_TOOLS], "none"
    # Ollama has no `tool_choice`, and takes any history without tools.
    if not tools or (choice == "none" and profile.provider == OLLAMA):
        return {}
    if profile.strict_tools:
        tools = [with_strict(tool) for tool in tools]
    if profile.uses_responses_api:
        # Unless it is told not to, this API makes a schema strict, and so every optional argument required.
        tools = [tool | {"function": {"strict": False, **tool["function"]}} for tool in tools]
    fields: Json = {"tools": list(tools)}
    if choice is not None:
        fields["tool_choice"] = choice
    if request.parallel_tool_calls is not None:
        fields["parallel_tool_calls"] = request.parallel_tool_calls
    return fields


def _takes_format(profile: Profile, response_format: Json) -> bool:
    # Claude takes only a closed schema without limits on its values.
    if profile.transport == "anthropic" and not is_strict(response_format.get("json_schema", {}).get("schema")):
        return False
    return profile.structured_output


def _choice_in_words(choice: str | Json | None) -> str | None:
    if isinstance(choice, dict):
        return f"Begin by calling {choice['function']['name']}."
    return {"none": "Call no tool now: answer in words.", "required": "Begin by calling a tool."}.get(choice or "")


def _retired_tool(name: str) -> Json:
    function = {"name": name, "description": "No longer available.", "parameters": {"type": "object", "properties": {}}}
    return {"type": "function", "function": function}


def _named(response_format: Json) -> Json:
    if response_format["type"] != "json_schema":
        return response_format
    return response_format | {"json_schema": {"name": "answer", **response_format["json_schema"]}}


def _with_cache_marker(message: Json) -> Json:
    content = message["content"]
    *earlier, last = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return message | {"content": [*earlier, last | _CACHE_MARKER]}
