"""Reads objects for the tools that put several together, and keeps what could not be read."""

import asyncio
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from app.domain.json_types import Json
from app.redaction.capping import CappedOutput, was_capped
from app.redaction.hygiene import shorten
from app.toolsets.builtin.kubernetes.kubectl import Kubectl

_HALF_BYTES = 16_000_000
_ERROR_CHARS = 500
_FORBIDDEN = re.compile(r'cannot (?:list|get) resource "([^"]+)"')
_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


class NotFound(Exception):
    """What a call is about cannot be read. The message says why."""


@dataclass(frozen=True)
class Found:
    """kubectl prints the kinds that it may read even if it may not read others, so there can be both."""

    items: list[Json]
    error: str = ""

    def of_kind(self, kind: str) -> list[Json]:
        return [item for item in self.items if item["kind"] == kind]

    def whole(self) -> list[Json]:
        if self.error:
            raise NotFound(self.error)
        return self.items


async def printed_by(kubectl: Kubectl, *words: str) -> tuple[str, str]:
    """The output of `kubectl get`, and its error if it failed."""
    finished = await kubectl.run(["get", *words], CappedOutput(_HALF_BYTES))
    if was_capped(finished.output):
        return "", f"There are too many {words[0]} to read. Narrow the call."
    error = "" if finished.code == 0 else finished.errors.strip() or f"kubectl ended with code {finished.code}"
    return finished.output, error


async def find(kubectl: Kubectl, *words: str) -> Found:
    printed, error = await printed_by(kubectl, *words, "--output=json", "--show-managed-fields")
    try:
        # With a hook, the parser lets the event loop's thread run meanwhile.
        answer = await asyncio.to_thread(json.loads, printed, object_hook=lambda parsed: parsed)
    except ValueError:
        return Found([], error or "kubectl did not print one whole JSON object.")
    return Found(answer.get("items", [answer]), error)


def unread_notes(answers: Iterable[Found]) -> list[str]:
    errors = dict.fromkeys(line for answer in answers for line in answer.error.splitlines())
    forbidden = dict.fromkeys(found[1] for error in errors if (found := _FORBIDDEN.search(error)))
    others = "\n".join(error for error in errors if not _FORBIDDEN.search(error))
    notes = [f"[Not read, for lack of the right to: {', '.join(forbidden)}.]"] if forbidden else []
    return [*notes, f"[Not all was read: {shorten(others, _ERROR_CHARS)}]"] if others else notes


def selector_of(workload: Json) -> str:
    """As a flag."""
    selector = workload.get("spec", {}).get("selector")
    if not selector or not isinstance(selector, dict):
        raise NotFound(f"This {workload['kind']} selects no pods. Name a pod or its direct owner, or give a selector.")
    # A Service's selector is the labels alone.
    labels = selector.get("matchLabels", {} if "matchExpressions" in selector else selector)
    terms = [f"{key}={value}" for key, value in labels.items()]
    for term in selector.get("matchExpressions", ()):
        terms.append(_OPERATORS[term["operator"]].format(key=term["key"], values=",".join(term.get("values", ()))))
    return f"--selector={','.join(terms)}"


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def some_of(names: Iterable[str], most: int) -> str:
    every = list(dict.fromkeys(names))
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")
