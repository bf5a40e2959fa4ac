"""Which tool lists and rules match a call."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

import orjson
import regex

from app.config.policy import Action, Rule
from app.domain.approvers import Quorum
from app.domain.json_types import Json
from app.domain.records import Effect
from app.tools.tool import Tool

_MATCH_SECONDS = 0.25


def named_by(tool: Tool, globs: Iterable[str]) -> bool:
    """Only a glob with a slash is tried on `toolset/name`, so that `db*` cannot match a toolset by accident."""
    names = (tool.name, f"{tool.toolset}/{tool.name}", *tool.aliases)
    return any(
        glob == "*" or any(fnmatchcase(name, glob) for name in names if ("/" in name) == ("/" in glob))
        for glob in globs
    )


@dataclass(frozen=True)
class ToolLists:
    """The lists of globs, from the key and from the request, that limit which tools a turn may use."""

    of_key: Sequence[Sequence[str]] = ()
    allowed: Sequence[str] | None = None
    disallowed: Sequence[str] = ()
    # Spared by the lists that allow, but not by `disallowed`.
    always_allowed: Sequence[str] = ()

    def refuser(self, tool: Tool, *, of_client: bool = False) -> str | None:
        """The list that keeps the tool from this turn. A key's list is about the server's tools only."""
        if named_by(tool, self.disallowed):
            return "request.disallowed_tools"
        if tool.name in self.always_allowed:
            return None
        if not of_client and not all(named_by(tool, globs) for globs in self.of_key):
            return "key.tools"
        if self.allowed is not None and not named_by(tool, self.allowed):
            return "request.allowed_tools"
        return None


def first_rule(rules: Sequence[Rule], action: Action, tool: Tool, effect: Effect, arguments: Json) -> str | None:
    """The name of the first rule with this action that matches. A pattern that takes too long raises."""
    for number, rule in enumerate(rules, start=1):
        if rule.action == action and _matches(rule, tool, effect, arguments):
            return rule.name or f"#{number}"
    return None


def quorums_for(rules: Sequence[Rule], tool: Tool, effect: Effect, arguments: Json) -> list[Quorum]:
    """The quorum of each matching rule that names approvers. A rule whose pattern times out counts as matching."""
    quorums = []
    for rule in rules:
        if rule.approvers:
            with suppress(TimeoutError):
                if not _matches(rule, tool, effect, arguments):
                    continue
            quorums.append(Quorum(count=rule.approvers.count, groups=rule.approvers.groups or ()))
    return quorums


def _matches(rule: Rule, tool: Tool, effect: Effect, arguments: Json) -> bool:
    return (
        (rule.tools is None or named_by(tool, rule.tools))
        and (rule.tags is None or not set(rule.tags).isdisjoint(tool.tags))
        and rule.effect in (None, effect)
        and all(name in arguments and _fits(rule, rule.arguments[name], arguments[name]) for name in rule.arguments)
    )


def _fits(rule: Rule, pattern: str, value: object) -> bool:
    """One item of a list or object is enough to deny or ask; to allow, every item must match."""
    search = regex.compile(pattern).search
    matches = [bool(search(text, timeout=_MATCH_SECONDS)) for text in _leaves(value)]
    if rule.action == "allow":
        return bool(matches) and all(matches)
    return any(matches) or (
        isinstance(value, dict | list) and bool(search(orjson.dumps(value).decode(), timeout=_MATCH_SECONDS))
    )


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, float) and value.is_integer():
        # JSON Schema takes 0.0 for an integer, so a rule about 0 must too.
        yield str(int(value))
    else:
        yield value if isinstance(value, str) else orjson.dumps(value).decode()
