"""Translates the other spellings that HolmesGPT's files and docs have for a toolset of commands."""

import re

from app.config.holmes.remarks import Remarks
from app.domain.json_types import Json

_REQUEST_CONTEXT = re.compile(r"\{\{\s*request_context\s*[.\[]")


def as_toolset(entry: Json, remarks: Remarks) -> Json:
    toolset = _without_filter({key: value for key, value in entry.items() if key != "name"}, remarks)
    if isinstance(guidance := toolset.pop("additionalInstructions", None), str):
        toolset["llm_instructions"] = _joined(toolset.get("llm_instructions"), guidance)
    listed = toolset.get("prerequisites")
    listed = [listed] if isinstance(listed, str) else listed
    if isinstance(listed, list) and any(isinstance(item, str) for item in listed):
        remarks.at("prerequisites").ignore("it is prose. To have it checked, give `command` or `env`.")
        toolset["prerequisites"] = [item for item in listed if not isinstance(item, str)]
    if isinstance(tools := toolset.get("tools"), list):
        toolset["tools"] = [
            _as_tool(tool, remarks.at("tools", at)) if isinstance(tool, dict) else tool for at, tool in enumerate(tools)
        ]
    return toolset


def _as_tool(entry: Json, remarks: Remarks) -> Json:
    tool = _without_filter(entry, remarks)
    if isinstance(guidance := tool.pop("additionalInstructions", None), str):
        tool["description"] = _joined(tool.get("description"), guidance)
    if "args" in tool and "parameters" not in tool and _is_list_of_named(tool["args"]):
        tool["parameters"] = tool.pop("args")
    if _is_list_of_named(listed := tool.get("parameters")) and listed is not None:
        tool["parameters"] = {item["name"]: {key: item[key] for key in item if key != "name"} for item in listed}
    if isinstance(parameters := tool.get("parameters"), dict):
        tool["parameters"] = {name: _as_parameter(parameter) for name, parameter in parameters.items()}
    for key in ("command", "script"):
        if _REQUEST_CONTEXT.search(str(tool.get(key))):
            remarks.at(key).refuse("a request's headers are never passed on; read a token from the environment")
    return tool


def _as_parameter(entry: object) -> object:
    if not isinstance(entry, dict):
        return entry
    parameter, kind = dict(entry), entry.get("type")
    if isinstance(kind, list) and len(kinds := [each for each in kind if each != "null"]) == 1:
        parameter["type"] = kinds[0]
    # An empty default that is none of the choices says that it may be left out.
    is_text = parameter.get("type", "string") == "string"
    choices = parameter["enum"] if isinstance(parameter.get("enum"), list) else [""]
    if parameter.get("default") == "" and not (is_text and "" in choices):
        del parameter["default"]
        parameter.setdefault("required", False)
    if "items" in parameter:
        parameter["items"] = _as_parameter(parameter["items"])
    if isinstance(properties := parameter.get("properties"), dict):
        parameter["properties"] = {name: _as_parameter(inner) for name, inner in properties.items()}
    return parameter


def _without_filter(entry: Json, remarks: Remarks) -> Json:
    """HolmesGPT 0.16 piped a result through this key's command, and 0.45 does not."""
    if entry.get("additional_instructions"):
        remarks.at("additional_instructions").ignore("to filter the output, add a pipe to the command.")
    return {key: value for key, value in entry.items() if key != "additional_instructions"}


def _is_list_of_named(listed: object) -> bool:
    if not isinstance(listed, list):
        return False
    names = {item["name"] for item in listed if isinstance(item, dict) and isinstance(item.get("name"), str)}
    return len(names) == len(listed)


def _joined(text: object, more: str) -> str:
    return f"{str(text or '').strip()}\n{more.strip()}".strip()
