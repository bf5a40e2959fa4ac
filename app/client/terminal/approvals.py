"""Showing a call that awaits approval, and asking a person about it."""

import json

from rich.console import Console, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from app.client.errors import ApiError
from app.client.inquest import Inquest
from app.client.json_types import Json
from app.client.terminal.keyboard import Keyboard
from app.client.terminal.plans import plan_rows
from app.client.terminal.text import as_json, one_line, plain, time_left
from app.client.types import Approval, Decision, PendingApproval, Preview

QUESTION = "Run it? [y]es, [n]o, [e]dit, [a]lways in this conversation, [l]ater: "


def approval_card(call: PendingApproval) -> Panel:
    rows = _what_would_run(call, call.params)
    if call.edited_by:
        rows["Edited"] = plain(f"By {call.edited_by}. These are not the arguments first proposed.", "yellow")
    if call.rationale:
        rows["Model says"] = plain(f"“{call.rationale}”", "italic")
    rows["Why it asks"] = plain(call.reason or "It needs approval")
    if call.approvals or call.approvals_needed > 1 or call.approver_groups:
        rows["Approvals"] = plain(tally(call))
    rows["Expires"] = f"in {time_left(call.expires_at)}"
    if isinstance(call, Approval):
        rows |= {"Asked by": plain(call.requested_by), "Turn": plain(call.turn_id), "Call": plain(call.tool_call_id)}
    return _card(f"Approval needed{' for an undo' if call.undoes else ''}: {call.tool_name}", rows)


def preview_card(tool_name: str, edit: Preview) -> Panel:
    return _card(f"Your edit of {tool_name}", _what_would_run(edit, edit.arguments))


def tally(call: PendingApproval) -> str:
    groups = f", from {' or '.join(call.approver_groups)}" if call.approver_groups else ""
    given = f" (so far {', '.join(approval.by for approval in call.approvals)})" if call.approvals else ""
    return f"{len(call.approvals)} of {call.approvals_needed}{groups}{given}"


def _what_would_run(call: PendingApproval | Preview, arguments: Json) -> dict[str, RenderableType]:
    rows = plan_rows(call.plan) | {"Will run": plain(call.description, "bold")}
    return rows | ({"Arguments": Text(as_json(arguments))} if arguments else {})


def _card(title: str, rows: dict[str, RenderableType]) -> Panel:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True)
    # Folded, never cut: the end of a command matters as much as its start.
    facts.add_column(overflow="fold")
    for label, value in rows.items():
        facts.add_row(label, value)
    return Panel(facts, title=one_line(title, "bold"), title_align="left", border_style="yellow", expand=False)


def parse_arguments(text: str) -> Json:
    try:
        arguments = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ValueError("The arguments must be a JSON object")
    return arguments


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


class Prompt:
    """Asks a person to decide a call. There is no default answer, so a stray Enter decides nothing."""

    def __init__(self, inquest: Inquest, console: Console, keyboard: Keyboard) -> None:
        self._inquest, self._console, self._keyboard = inquest, console, keyboard

    async def decide(self, call: PendingApproval) -> Decision | None:
        """None leaves the call pending."""
        try:
            while True:
                match (await self._keyboard.line(QUESTION)).lower():
                    case "y" | "yes":
                        return call.approve()
                    case "a" | "always":
                        return call.approve(remember=True)
                    case "n" | "no":
                        return call.deny(await self._keyboard.line("Reason, for the model (optional): ") or None)
                    case "e" | "edit":
                        if edit := await self._edit(call):
                            return call.approve(edit=edit)
                        # The last card on the screen must be the one that "yes" would approve.
                        self._console.print(approval_card(call))
                    case "l" | "later":
                        return None
        except EOFError:
            return None

    async def _edit(self, call: PendingApproval) -> Preview | None:
        """An edit whose preview the person has seen and accepted."""
        if call.attempt_id is None:
            self._console.print(Text("This server is too old to preview an edit. Use `inquest approvals`.", "red"))
            return None
        while text := await self._keyboard.line("Arguments to run it with, as JSON (empty to go back): "):
            try:
                edit = await self._inquest.preview(call.attempt_id, parse_arguments(text))
            except (ValueError, ApiError) as error:
                self._console.print(plain(str(error), "red"))
                continue
            self._console.print(preview_card(call.tool_name, edit))
            if await self._keyboard.confirm("Approve this edit? [y/n] "):
                return edit
        return None
