"""Runbook rules: the operator's instructions for the issues that match."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import regex

from app.config.investigations import IssueMatch, RunbookRule

log = logging.getLogger(__name__)

_PATTERN_SECONDS = 0.25


class Facts(NamedTuple):
    """What a rule's `match` is tried on."""

    id: str
    name: str
    source: str
    labels: Mapping[str, object]


async def matching_rules(rules: Sequence[RunbookRule], *facts: Facts) -> list[tuple[str, str]]:
    """The name and instructions of each rule that matches any of the facts, in the file's order."""
    return await asyncio.to_thread(_matching, rules, facts) if rules else []


def _matching(rules: Sequence[RunbookRule], facts: Sequence[Facts]) -> list[tuple[str, str]]:
    matched = []
    for number, rule in enumerate(rules, 1):
        name = rule.name or f"rule-{number}"
        try:
            if any(_matches(rule.match, one) for one in facts):
                matched.append((name, rule.instructions))
        except TimeoutError:
            log.warning("The runbook rule %s was skipped: a pattern ran for over %s s", name, _PATTERN_SECONDS)
    return matched


def _matches(match: IssueMatch, facts: Facts) -> bool:
    pairs = [(match.issue_id, facts.id), (match.issue_name, facts.name), (match.source, facts.source)]
    # As in Prometheus, a missing label is an empty one.
    pairs += [(pattern, str(facts.labels.get(label, ""))) for label, pattern in match.labels.items()]
    return all(
        regex.match(pattern, text, timeout=_PATTERN_SECONDS, concurrent=True)
        for pattern, text in pairs
        if pattern is not None
    )
