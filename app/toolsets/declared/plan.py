"""Runs the `plan` that a tool declares."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import replace

from app.domain.files import File
from app.domain.json_types import Json
from app.redaction.capping import JOURNAL_CHARS
from app.redaction.hygiene import CUT
from app.templating.template import UnusableValue
from app.tools.tool import Call, PlanFailed
from app.toolsets.declared.action import Action


async def plan_output(plan: Action, arguments: Json, call: Call) -> str:
    """Runs it as a read, with only the arguments that it takes. Raises PlanFailed."""
    taken = {name: value for name, value in arguments.items() if name in plan.schema["properties"]}
    try:
        outcome = await plan.run(taken, replace(call, effect="read"))
    except UnusableValue as error:
        raise PlanFailed(f"The tool's plan cannot use the arguments: {error}") from None
    except Exception as error:
        raise PlanFailed(f"The tool's plan raised {type(error).__name__}: {error}") from error
    if outcome.kind != "success":
        raise PlanFailed(f"The tool's plan failed: {outcome.text}")
    if len(outcome.text) > JOURNAL_CHARS or CUT.search(outcome.text):
        raise PlanFailed("The output of the tool's plan is too long to be kept whole, so it could not be compared.")
    return (
        "\n".join([outcome.text, *await asyncio.to_thread(_digests, outcome.files)]) if outcome.files else outcome.text
    )


def _digests(files: Sequence[File]) -> list[str]:
    """A plan that gives a file must differ when the file does."""
    return [f"[{file.name}: SHA-256 {hashlib.sha256(file.data()[:]).hexdigest()}]" for file in files]
