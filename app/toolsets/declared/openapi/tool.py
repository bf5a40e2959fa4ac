"""Writes one operation as an `http` tool. No text of the description becomes a template, or a part of the host."""

import keyword
import re
from collections.abc import Collection
from urllib.parse import quote, unquote

from pydantic import ValidationError

from app.config.openapi import OpenApiConfig, OperationChoice
from app.config.toolsets import ToolConfig, ToolsetConfig
from app.domain.json_types import Json
from app.domain.records import Effect
from app.redaction.hygiene import shorten
from app.toolsets.declared.openapi.document import Document, Operation, Unusable, text_at
from app.toolsets.declared.openapi.inputs import JSON, Input, inputs_of

_PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
_PATH_CHARS = 2_000
_DESCRIPTION_CHARS = 1_000
# Not for a model to set, whatever the description says.
_OWN_HEADERS = ("accept", "authorization", "content-length", "content-type", "cookie", "host", "idempotency-key")
# Jinja gives these a meaning, as it does some of Python's keywords.
_TAKEN_NAMES = ("true", "false", "none", "self", "loop")


def tool_of(
    document: Document, operation: Operation, choice: OperationChoice, api: OpenApiConfig, toolset: ToolsetConfig
) -> ToolConfig:
    """`choice` must have a name. Raises Unusable."""
    # Some descriptions tell operations of one path apart by a fragment.
    path = operation.path.partition("#")[0]
    arguments = _named(_offered(inputs_of(document, operation), path, api))
    if unknown := choice.fixed.keys() - arguments.keys():
        raise Unusable(f"`fixed` names {min(unknown)}, which it does not take")
    placed: dict[str, dict[str, str]] = {"path": {}, "query": {}, "header": {}, "body": {}}
    for name, given in arguments.items():
        placed[given.place][given.name] = _template(name, given)
    media_type, body = next(iter(placed["body"].items()), (JSON, None))
    asked = {name: given for name, given in arguments.items() if name not in choice.fixed}
    schema = {
        "type": "object",
        "properties": {name: given.schema for name, given in asked.items()},
        "required": [name for name, given in asked.items() if given.required],
        "additionalProperties": False,
    }
    own_type = media_type != JSON and "content-type" not in map(str.lower, api.headers)
    http = {
        "method": operation.method,
        "url": api.base_url.strip().rstrip("/") + _path_template(path, placed["path"]),
        "headers": placed["header"] | ({"Content-Type": media_type} if own_type else {}) | api.headers,
        "query": placed["query"] | api.query,
        "body": body,
        **choice.model_dump(include={"fixed", "filter"}),
        **api.model_dump(include={"reply_headers", "ca_file"}),
    }
    tool: Json = {
        "description": choice.description or _description(operation),
        "effect": _effect(operation, choice, toolset),
        "input_schema": schema,
        "http": http,
    }
    try:
        return ToolConfig.model_validate(tool | choice.model_dump(include={"name", "idempotent", "tags"}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise Unusable(f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}") from None


def _effect(operation: Operation, choice: OperationChoice, toolset: ToolsetConfig) -> Effect:
    """The toolset's `effect` can make a GET ask, but only an operation's own can keep another method from asking."""
    return choice.effect or ("read" if operation.method == "GET" and toolset.effect != "write" else "write")


def _offered(inputs: list[Input], path: str, api: OpenApiConfig) -> list[Input]:
    """Those that the model gives. An optional header is not among them, as one may change the method or the user."""
    declared = {given.name: given for given in inputs if given.place == "path"}
    in_path = dict.fromkeys(_PLACEHOLDER.findall(path[:_PATH_CHARS]))
    offered = [declared.get(name) or Input("path", name, {"type": "string"}, True) for name in in_path]
    set_headers = {*_OWN_HEADERS, *map(str.lower, api.headers)}
    # The body first, so that it is the one named `body`.
    for given in sorted(inputs, key=lambda given: given.place != "body"):
        if given.place == "header":
            offered += [given] if given.required and given.name.lower() not in set_headers else []
        elif given.place == "body" or (given.place == "query" and given.name not in api.query):
            offered.append(given)
        elif given.required and given.place not in ("path", "query") and "cookie" not in map(str.lower, api.headers):
            raise Unusable(f"it needs {given.name[:100]} in a {given.place[:20]}, which cannot be sent")
    return offered


def _named(inputs: list[Input]) -> dict[str, Input]:
    named: dict[str, Input] = {}
    for given in inputs:
        named[_argument_name(given, named)] = given
    return named


def _argument_name(given: Input, taken: Collection[str]) -> str:
    """One that both Jinja and every provider take."""
    name = "body" if given.place == "body" else "_".join(re.findall("[A-Za-z0-9]+", given.name))[:48]
    if not name[:1].isalpha() or name in taken:
        name = f"{given.place}_{name}"
    while keyword.iskeyword(name) or name in _TAKEN_NAMES or name in taken:
        name += "_"
    return name


def _template(name: str, given: Input) -> str:
    if given.as_json:
        return f"{{{{ {name} | tojson if {name} is defined else {name} }}}}"
    if given.separator:
        is_list = f"{name} and {name} is sequence and {name} is not string"
        return f"{{{{ {name} | join({given.separator!r}) if {is_list} else {name} }}}}"
    return f"{{{{ {name} }}}}"


def _path_template(path: str, templates: dict[str, str]) -> str:
    if not path.startswith("/") or len(path) > _PATH_CHARS or {".", ".."} & set(re.split(r"[/\\?]", unquote(path))):
        raise Unusable("its path does not start with `/`, is too long, or has a `.` or `..` in it")
    pieces = _PLACEHOLDER.split(path)
    pieces[::2] = [quote(text, safe="/?%!$&'()*+,;=:@", errors="replace") for text in pieces[::2]]
    pieces[1::2] = [templates[name] for name in pieces[1::2]]
    return "".join(pieces)


def _description(operation: Operation) -> str:
    parts = dict.fromkeys(text_at(operation.fields, key).strip() for key in ("summary", "description"))
    said = shorten("\n".join(filter(None, parts)), _DESCRIPTION_CHARS)
    request = str(operation).encode(errors="replace").decode()
    return f"{said}\n{request}{', deprecated' if operation.fields.get('deprecated') is True else ''}".strip()
