"""Describes what programs can rely on, as {subject: {part: traits}}. A part's path is its parent's and one more word.

A release's own Python runs this file too, with the URL of its service, so it imports nothing from the tests.
"""

import dataclasses
import inspect
import io
import json
import re
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import get_type_hints, is_typeddict

import httpx

import app.client
import app.toolsets.extensions
from app.cli.main import main
from app.config.loading import load_config

# With one toolset of each kind, and the keys of HolmesGPT's files that are accepted but are in no schema.
_CONFIG = """
models: {main: {model: openai/scripted, api_key: provider-key-0123, context_window: 8000, max_output_tokens: 1000}}
toolsets:
  own: {tools: [], docs_url: a, icon_url: a, installation_instructions: a, transformers: [], experimental: true,
        is_default: true}
  shell: {}
  kubernetes: {}
  prometheus: {url: "http://prometheus.invalid"}
  loki: {url: "http://loki.invalid"}
  postgres: {url: "postgresql://postgres.invalid/shop"}
  web: {allowed_hosts: [docs.invalid]}
mcp_servers: {older: {url: "http://mcp.invalid/sse"}}
"""


def breaks(released, today):
    """What a program written against `released` would miss in `today`, or would now have to supply."""
    for subject, parts in released.items():
        if subject not in today:
            yield f"{subject} is gone"
            continue
        for path, traits in parts.items():
            if path not in today[subject]:
                yield f"{subject}: {path} is gone"
            elif lost := set(traits.split()) - set(today[subject][path].split()) - {"required"}:
                yield f"{subject}: {path} is no longer {', '.join(sorted(lost))}"
        for path, traits in today[subject].items():
            parent = path.rpartition(" ")[0]
            if "required" in traits.split() and path not in parts and (not parent or parent in parts):
                yield f"{subject}: {path} is new and required"


def _need(required):
    return "required" if required else "optional"


def _alternatives(schema, document):
    if "$ref" in schema:
        target = document
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return _alternatives(target, document)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [each for option in options for each in _alternatives(option, document)]
    return [schema]


def _fields(path, schema, document, *traits, is_input, above=()):
    """A value and all within it. An input keeps what it accepts, and an output what it is sure to hold."""
    options = _alternatives(schema, document)
    kinds = {option.get("type", "any") for option in options}
    if not is_input:
        kinds = kinds - {"null", "any"} if kinds & {"null", "any"} else kinds | {"never-null"}
    values = [value for each in options for value in ([each["const"]] if "const" in each else each.get("enum", ()))]
    found = {path: " ".join([*traits, *sorted(kinds), *(f"={value}" for value in values)])}
    if options in above:
        return found
    objects = [option for option in options if "properties" in option]
    members = {}
    for option in options:
        inner = {"[]": option.get("items"), "*": option.get("additionalProperties"), **option.get("properties", {})}
        inner["*"] = inner["*"] or next(iter(option.get("patternProperties", {}).values()), None)
        for name, member in inner.items():
            if isinstance(member, dict):
                members.setdefault(name, []).append(member)
    for name, shapes in members.items():
        always = bool(objects) and all(name in option.get("required", ()) for option in objects)
        need = [_need(always)] if is_input else ["always"] * always
        found |= _fields(
            f"{path} {name}", {"anyOf": shapes}, document, *need, is_input=is_input, above=(*above, options)
        )
    return found


def _operation(operation, document):
    parts = {}
    for parameter in operation.get("parameters", ()):
        path, need = f"{parameter['in']}:{parameter['name']}", _need(parameter.get("required"))
        parts |= _fields(path, parameter["schema"], document, need, is_input=True)
    body = operation.get("requestBody", {})
    for media_type, content in body.get("content", {}).items():
        path = "body" if media_type == "application/json" else f"body:{media_type}"
        parts |= _fields(path, content["schema"], document, _need(body.get("required")), is_input=True)
    for status, response in operation["responses"].items():
        parts[status] = " ".join(response.get("content", ()))
        for media_type, content in response.get("content", {}).items():
            if media_type == "application/json":
                parts |= _fields(f"{status} body", content.get("schema", {}), document, is_input=False)
    return parts


def http_api(url):
    document = httpx.get(f"{url}/openapi.json", trust_env=False, timeout=60).json()
    subjects = {
        f"{method.upper()} {path}": _operation(operation, document)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }
    problem = document["paths"]["/v1/turns"]["post"]["responses"]["4XX"]["content"]["application/problem+json"]
    subjects["problem"] = _fields("body", problem["schema"], document, is_input=False)
    for event in _alternatives(document["components"]["schemas"]["Event"], document):
        name, data = event["properties"]["event"]["const"], event["properties"]["data"]["contentSchema"]
        subjects[f"event {name}"] = _fields("data", data, document, is_input=False)
    return subjects


def metrics(url):
    text = httpx.get(f"{url}/metrics", trust_env=False, timeout=60).text
    return {"/metrics": dict(re.findall(r"(?m)^# TYPE (\S+) (\S+)", text))}


def _help(*command):
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main([*command, "--help"])
    return printed.getvalue()


def _arguments(text):
    usage, _, rest = text.partition("\n\n")
    while "[" in usage:
        usage = re.sub(r"\[[^][]*\]", "", usage)
    parts, position = {}, 0
    for entry in re.findall(r"(?m)^  (\S+(?: \S+)*)", rest):
        words = entry.replace(", ", " ").split()
        choices = [f"={choice}" for listed in re.findall(r"\{(.*?)\}", entry)[:1] for choice in listed.split(",")]
        traits = [_need(words[0] in usage.split()), *choices]
        if flags := [word for word in words if word.startswith("-")]:
            parts |= dict.fromkeys(flags, " ".join(["switch" if flags == words else "takes-a-value", *traits]))
        else:
            position += 1
            parts[f"argument-{position}"] = " ".join(traits)
    return parts


def command_line():
    overview = _help()
    commands = re.findall(r"(?m)^    (\w[\w-]*)", overview)
    return {"inquest": _arguments(overview)} | {f"inquest {name}": _arguments(_help(name)) for name in commands}


def config_keys():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "inquest.yaml")).write_text(_CONFIG)
        config = load_config(path)
    sections = {"config": config} | {f"toolset {name}": toolset for name, toolset in config.toolsets.items()}
    schemas = {name: type(section).model_json_schema() for name, section in sections.items()}
    # Each kind of toolset is a subject of its own.
    del schemas["config"]["properties"]["toolsets"]
    return {name: _fields(".", schema, schema, is_input=True) for name, schema in schemas.items()}


def environment():
    """The variables that the source names. The tests of each feature show that they are obeyed."""
    source = "".join(path.read_text() for path in Path(app.__file__).parent.rglob("*.py"))
    return {"variables": dict.fromkeys(sorted(re.findall(r'"(INQUEST_\w*[A-Z]|[A-Z_]+_API_KEY)"', source)), "")}


def _signature(name, function):
    is_async = inspect.iscoroutinefunction(function)
    parts = {f"{name}()": "awaited" if is_async else "not-awaited"}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            parts[f"{name}() {'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'}"] = ""
            continue
        traits = ["required" if parameter.default is parameter.empty else f"default={parameter.default!r}"]
        traits += [f"position={position}"] * (parameter.kind is not parameter.KEYWORD_ONLY)
        traits += ["by-name"] * (parameter.kind is not parameter.POSITIONAL_ONLY)
        parts[f"{name}() {parameter.name}"] = " ".join(traits)
    return parts


def _class(kind):
    if is_typeddict(kind):
        return {key: _need(key in kind.__required_keys__) for key in get_type_hints(kind)}
    parts = {"bases": " ".join(base.__name__ for base in kind.__mro__[1:] if base.__name__ != "Resource")}
    # An exception with no constructor of its own has no signature.
    with suppress(ValueError):
        parts |= _signature("new", kind)
    for owner in (base for base in reversed(kind.__mro__) if base.__module__.startswith("app.")):
        for name, member in vars(owner).items():
            if name.startswith("_") and name not in ("__aenter__", "__aexit__"):
                continue
            if inspect.isfunction(member):
                parts |= _signature(name, member)
            elif isinstance(member, property):
                parts[name] = "property"
    return parts


def python_names():
    subjects = {
        f"{module.__name__}.{name}": _class(member) if inspect.isclass(member := getattr(module, name)) else {}
        for module in (app.client, app.toolsets.extensions)
        for name in module.__all__
    }
    tool = get_type_hints(app.toolsets.extensions.Call)["tool"]
    subjects["Call.tool"] = {field.name: "" for field in dataclasses.fields(tool)}
    subjects["a raised ApiError"] = dict.fromkeys(vars(app.client.ApiError(409, {})), "")
    return subjects


def describe(url):
    return {
        "http_api": http_api(url),
        "metrics": metrics(url),
        "command_line": command_line(),
        "config_keys": config_keys(),
        "environment": environment(),
        "python_names": python_names(),
    }


if __name__ == "__main__":
    print(json.dumps(describe(sys.argv[1]), indent=1))
