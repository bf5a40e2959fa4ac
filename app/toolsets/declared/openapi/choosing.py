"""Finds the operations that the config chooses, and makes a tool of each that can have one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from app.config.openapi import OpenApiConfig, OperationChoice
from app.config.toolsets import ToolConfig, ToolsetConfig
from app.toolsets.declared.openapi.document import Document, Operation, Unusable
from app.toolsets.declared.openapi.tool import tool_of
from app.toolsets.mcp.names import Naming

# The most tools that OpenAI takes in a request.
_MOST_OPERATIONS = 128


@dataclass(frozen=True)
class Chosen:
    """The tools, and a sentence on each choice that gave none."""

    tools: list[ToolConfig]
    omissions: list[str]


def chosen_tools(name: str, document: Document, api: OpenApiConfig, toolset: ToolsetConfig) -> Chosen:
    """Blocks. Raises Unusable if that leaves no tool."""
    naming = Naming(name, always_prefixed=True, taken=())
    matches: list[tuple[Operation, OperationChoice]] = []
    unmatched = dict.fromkeys(choice.match for choice in api.operations)
    for operation in document.operations():
        if choices := [choice for choice in api.operations if _is_match(operation, choice.match)]:
            matches.append((operation, _merged(choices, naming.name_for(_plain_name(operation)))))
            unmatched = {match: None for match in unmatched if all(choice.match != match for choice in choices)}
    if len(matches) > _MOST_OPERATIONS:
        raise Unusable(f"`operations` chooses {len(matches):,} operations, and the most is {_MOST_OPERATIONS}")
    chosen = Chosen([], [f"no operation matches {match}" for match in unmatched])
    names = Counter([*(choice.name for _, choice in matches), *(tool.name for tool in toolset.tools)])
    for operation, choice in matches:
        try:
            if names[choice.name] > 1:
                raise Unusable(f"another tool would also be named {choice.name}; give one of them a `name`")
            chosen.tools.append(tool_of(document, operation, choice, api, toolset))
        except Unusable as error:
            chosen.omissions.append(f"{str(operation)[:200]} is left out: {error}")
    if not chosen.tools:
        raise Unusable("; ".join(chosen.omissions[:5]))
    return chosen


def _is_match(operation: Operation, glob: str) -> bool:
    return fnmatchcase(operation.id, glob) or fnmatchcase(str(operation), glob)


def _plain_name(operation: Operation) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9_-]+", operation.id or f"{operation.method.lower()} {operation.path}"))


def _merged(choices: Sequence[OperationChoice], name: str) -> OperationChoice:
    """Every entry that matches has its say, so that a broad one cannot shadow another's `fixed` or `effect`."""
    keys = {key: getattr(choice, key) for choice in choices for key in choice.model_fields_set}
    keys["fixed"] = {key: value for choice in choices for key, value in choice.fixed.items()}
    keys["tags"] = tuple(tag for choice in choices for tag in choice.tags)
    return choices[0].model_copy(update={**keys, "name": keys.get("name") or name})
