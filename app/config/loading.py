"""From a file to a Config, or to an error that names the file, the key and the cause."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from app.config.env import EnvUse, Place, Substitution, lead_in
from app.config.faults import Fault, report, validation_faults
from app.config.includes import Include, ToolsFile
from app.config.models import models_from_environment
from app.config.root import Config
from app.config.secrets import secrets_of
from app.config.toolsets import SHELL_VARIABLE, ToolsetConfig, is_template
from app.config.yamlfile import read_mapping
from app.errors import StartupError
from app.jsontypes import Json
from app.templating.template import Template
from app.templating.url import check_url_template

_File = TypeVar("_File", bound=ToolsFile)

_SOURCES = ("toolsets", "mcp_servers")
_NO_MODEL = "no model is configured: add `models` to a config file, or set INQUEST_MODEL or a provider's key variable"


def load_config(path: Path | None) -> Config:
    """Raises StartupError."""
    data = _read(path) if path else {}
    if "models" not in data:
        data["models"] = models_from_environment()
        if not data["models"]:
            raise StartupError(f"{path}: models: {_NO_MODEL}" if path else _NO_MODEL)
    uses: list[EnvUse] = []
    config = _validate(Config, data, path, uses)
    files = [(path, config), *((entry.path, _included(entry, uses)) for entry in config.include)]
    _refuse_shared_names(files)
    merged = {key: {name: entry for _, file in files for name, entry in getattr(file, key).items()} for key in _SOURCES}
    config = config.model_copy(update=merged)
    config._secrets = secrets_of(config, uses)
    return config


def _read(path: Path) -> Json:
    # A section whose entries are all commented out is null.
    data = {key: value for key, value in read_mapping(path).items() if value is not None}
    listed = data.get("toolsets")
    # The earliest HolmesGPT files list their toolsets, each with a name.
    if isinstance(listed, list) and all(isinstance(entry, dict) and "name" in entry for entry in listed):
        data["toolsets"] = {str(entry["name"]): {key: entry[key] for key in entry if key != "name"} for entry in listed}
        if len(data["toolsets"]) < len(listed):
            raise StartupError(f"{path}: toolsets: two have the same name")
    return data


def _included(include: Include, uses: list[EnvUse]) -> ToolsFile:
    data = _read(include.path)
    for key in _SOURCES:
        if isinstance(data.get(key), dict):
            data[key] = {name: entry for name, entry in data[key].items() if include.takes(name)}
    file = _validate(ToolsFile, data, include.path, uses)
    if not file.toolsets and not file.mcp_servers:
        which = " that `only` matches" if "only" in include.model_fields_set else ""
        raise StartupError(f"{include.path}: holds no toolset or MCP server{which}")
    changes = {
        key: {name: include.with_effect(entry) for name, entry in getattr(file, key).items()} for key in _SOURCES
    }
    return file.model_copy(update=changes)


def _validate(kind: type[_File], data: Json, path: Path | None, uses: list[EnvUse]) -> _File:
    substitution = Substitution(skips=lambda place: _is_own_toolset(data, place) and is_template(place[2:]))
    filled = substitution.apply(data)
    assert isinstance(filled, dict)
    faults = [
        Fault(place, 'write {{ env.NAME }} or {{ env.NAME | default("text") }}') for place in substitution.misspelt
    ]
    for place, name in substitution.unset:
        if _is_switched_off(filled, place):
            # What is off may need variables that this machine does not have.
            filled[place[0]].pop(place[1], None)
        elif not _is_prerequisite(filled, place, name):
            faults.append(_unset(place, name))
    faults = [fault for fault in faults if not _was_dropped(filled, fault.place)]
    if faults:
        raise StartupError(report(path, data, faults))
    try:
        file = kind.model_validate(filled, context={"folder": path.absolute().parent if path else None})
    except ValidationError as error:
        raise StartupError(report(path, data, validation_faults(kind, error))) from None
    uses += substitution.uses
    for name, toolset in file.own_toolsets.items():
        uses += _template_uses(("toolsets", name), toolset)
        faults += _template_faults(("toolsets", name), toolset)
    if faults:
        raise StartupError(report(path, data, faults))
    return file


def _entry(data: Json, place: Place) -> Json:
    """The toolset or server that a place lies in, as written."""
    section = data.get(str(place[0])) if len(place) > 2 and place[0] in _SOURCES else None
    entry = section.get(place[1]) if isinstance(section, dict) else None
    return entry if isinstance(entry, dict) else {}


def _is_own_toolset(data: Json, place: Place) -> bool:
    return place[0] == "toolsets" and "tools" in _entry(data, place)


def _is_switched_off(data: Json, place: Place) -> bool:
    return str(_entry(data, place).get("enabled")).lower() == "false"


def _was_dropped(data: Json, place: Place) -> bool:
    section = data.get(str(place[0]))
    return len(place) > 2 and place[0] in _SOURCES and isinstance(section, dict) and place[1] not in section


def _is_prerequisite(data: Json, place: Place, name: str) -> bool:
    """If so, the variable's absence disables one toolset rather than the service."""
    listed = _entry(data, place).get("prerequisites")
    named = [item.get("env") for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
    return any(isinstance(names, list) and name in names for names in named)


def _unset(place: Place, name: str) -> Fault:
    return Fault(place, f"the environment variable {name} is not set")


def _template_faults(root: Place, toolset: ToolsetConfig) -> Iterator[Fault]:
    if toolset.unset_prerequisites:
        return
    for place, template in toolset.templates():
        unset = sorted(template.required_env_names - os.environ.keys())
        yield from (_unset((*root, *place), name) for name in unset)
        # Instructions are prose, in which HolmesGPT lets a missing key be empty.
        for key in sorted(template.required_config_keys - toolset.config.keys()) if place[0] == "tools" else ():
            yield Fault((*root, *place), f"the toolset's `config` has no key {key}")
        if place[-2:] == ("http", "url") and not unset:
            try:
                check_url_template(template, _leading_variable(template))
            except ValueError as error:
                yield Fault((*root, *place), str(error))


def _leading_variable(url: Template) -> dict[str, str]:
    """The one that holds a base URL. Later ones may need encoding first."""
    return {name: os.environ[name] for name, at in url.env_mentions() if at == 0 and name in os.environ}


def _template_uses(root: Place, toolset: ToolsetConfig) -> Iterator[EnvUse]:
    mentions: list[tuple[Place, str, str]] = [((), name, "") for name in toolset.prerequisite_env_names]
    scripts: list[tuple[Place, str]] = [((), prerequisite.command or "") for prerequisite in toolset.prerequisites]
    for place, template in toolset.templates():
        mentions += [(place, name, lead_in(template.source, at)) for name, at in template.env_mentions()]
        if place[-1] in ("command", "script"):
            scripts.append((place, template.source))
    for place, source in scripts:
        mentions += [(place, match[1], lead_in(source, match.start())) for match in SHELL_VARIABLE.finditer(source)]
    for place, name, before in mentions:
        if name in os.environ:
            yield EnvUse((*root, *place), name, os.environ[name], before)


def _refuse_shared_names(files: list[tuple[Path | None, ToolsFile]]) -> None:
    sources: dict[str, str] = {}
    tools: dict[str, tuple[str, ToolsetConfig]] = {}
    for path, file in files:
        for key in _SOURCES:
            for name in getattr(file, key):
                if name in sources:
                    raise StartupError(f"{path}: {key}.{name}: the name is taken by {sources[name]}")
                sources[name] = f"{key}.{name} in {path}"
        for name, toolset in file.own_toolsets.items():
            for index, tool in enumerate(toolset.tools):
                if tool.name in tools and not _are_alternatives(toolset, tools[tool.name][1]):
                    cause = f"{sources[tools[tool.name][0]]} already has a tool named {tool.name}"
                    raise StartupError(f"{path}: toolsets.{name}.tools[{index}].name: {cause}")
                tools[tool.name] = (name, toolset)


def _are_alternatives(one: ToolsetConfig, other: ToolsetConfig) -> bool:
    """HolmesGPT's files offer one tool in several toolsets, of which the prerequisites pick one."""
    return bool(one.prerequisites and other.prerequisites) and one.prerequisites != other.prerequisites
