"""One revision of a stored toolset, as a turn sees it."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from yarl import URL

from app.artifacts.outcomes import redacted
from app.domain.json_types import Json
from app.domain.stored_toolsets import StoredToolset
from app.redaction.redactor import Redactor
from app.store.faults import DatabaseUnavailable
from app.telemetry import logs
from app.tools.tool import (
    Call,
    Destination,
    InvalidArguments,
    Outcome,
    Plan,
    PlanFailed,
    Planned,
    Preview,
    Tool,
    Toolset,
)
from app.toolsets.mcp.names import Naming


def host_of(origin: URL | str) -> str:
    """As `allowed_hosts` spells it."""
    return URL(origin).host_port_subcomponent or ""


class OwnedToolset:
    """Gives the tools their toolset's name, ties them to the revision, and keeps its credentials out of all text."""

    unavailable = None

    def __init__(
        self, row: StoredToolset, inner: Toolset, redactor: Redactor, is_current: Callable[[], Awaitable[bool]]
    ) -> None:
        """Raises ValueError."""
        self.name = row.name
        self.instructions = redactor.hide(inner.instructions)
        self._inner, self._redactor, self._is_current = inner, redactor, is_current
        self._originals = {self._named(tool.name): tool for tool in inner.tools()}
        if len(self._originals) < len(inner.tools()):
            raise ValueError("two of its tools have the same name")
        self._tools = [
            replace(
                tool,
                name=name,
                # A name with a slash could pass for another toolset's tool.
                aliases=(f"{row.name}/{bare}", *([] if "/" in bare else [bare])),
                definition=str(row.revision),
                credential_owner=row.owner,
                stored_host=host_of(row.origin),
            )
            for name, tool in self._originals.items()
            for bare in [self._bare(tool.name)]
        ]

    def _bare(self, original: str) -> str:
        """An operation of an OpenAPI description comes with a prefix."""
        return original.removeprefix(Naming(self.name, always_prefixed=True, taken=()).name_for(""))

    def _named(self, original: str) -> str:
        return Naming(self.name, always_prefixed=False, taken=()).name_for(f"{self.name}__{self._bare(original)}")

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def preview(self, tool: Tool, arguments: Json) -> Preview:
        try:
            preview = await self._inner.preview(self._originals[tool.name], arguments)
        except InvalidArguments as error:
            raise InvalidArguments(self._redactor.hide(str(error))) from None
        description, summary = await asyncio.to_thread(self._redactor.hide_in, [preview.description, preview.summary])
        return replace(preview, description=description, summary=summary)

    async def plan(self, call: Call) -> Plan | Destination | Planned | None:
        redactor = self._redactor
        try:
            with logs.hiding(redactor.hide):
                plan = await self._inner.plan(replace(call, tool=self._originals[call.tool.name]))
        except PlanFailed as error:
            raise PlanFailed(await redactor.long_result(str(error))) from None
        if not isinstance(plan, Plan):
            return plan
        return await asyncio.to_thread(self._shown, plan)

    def _shown(self, plan: Plan) -> Plan:
        hide, detail = self._redactor.hide, self._redactor.result(plan.detail)
        # A change in what is hidden makes the plan stale too.
        hidden = {"a hidden part": hashlib.sha256(plan.detail.encode(errors="replace")).hexdigest()}
        return replace(
            plan,
            target=hide(plan.target),
            summary=hide(plan.summary),
            detail=detail,
            pins=plan.pins | (hidden if detail != plan.detail else {}),
            warnings=tuple(map(hide, plan.warnings)),
            inverse=replace(plan.inverse, tool=self._named(plan.inverse.tool)) if plan.inverse else None,
        )

    async def call(self, call: Call) -> Outcome:
        if refusal := await self._unless_current():
            return refusal
        try:
            with logs.hiding(self._redactor.hide):
                outcome = await self._inner.call(replace(call, tool=self._originals[call.tool.name]))
        except Exception as error:
            # The journal would keep the causes, hiding only the config's secrets.
            outcome = Outcome("uncertain", f"The call failed unexpectedly: {type(error).__name__}: {error}")
        return await redacted(outcome, self._redactor, call.tenant)

    async def _unless_current(self) -> Outcome | None:
        """The turn asked before its plan and its hooks ran, and those take time."""
        try:
            if await self._is_current():
                return None
        except DatabaseUnavailable:
            return Outcome("failure", "Nothing was sent, as the database could not confirm the tool's definition.")
        return Outcome("refused", "The toolset has just been edited or deleted, so nothing ran.", "definition_changed")
