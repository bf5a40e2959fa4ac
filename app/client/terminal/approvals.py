"""Showing a call that awaits approval, and asking a person about it."""

import json

from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from app.client.json_types import Json
from app.client.terminal.keyboard import Keyboard
from app.client.terminal.text import as_json, one_line, plain, time_left
from app.client.types import Approval, Decision, PendingApproval

QUESTION = "Run it? [y]es, [n]o, [e]dit, [a]lways in this conversation, [l]ater: "


def approval_card(call: PendingApproval) -> Panel:
    facts = Table.grid(padding=(0, 2))
    facts.add_column(style="dim", no_wrap=True)
    # Folded, never cut: the end of a command matters as much as its start.
    facts.add_column(overflow="fold")
    facts.add_row("Will run", plain(call.description, "bold"))
    if call.params:
        facts.add_row("Arguments", Text(as_json(call.params)))
    facts.add_row("Why it asks", plain(call.reason or "It needs approval"))
    facts.add_row("Expires", f"in {time_left(call.expires_at)}")
    if isinstance(call, Approval):
        facts.add_row("Asked by", plain(call.requested_by))
        facts.add_row("Turn", plain(call.turn_id))
        facts.add_row("Call", plain(call.tool_call_id))
    title = one_line(f"Approval needed: {call.tool_name}", "bold")
    return Panel(facts, title=title, title_align="left", border_style="yellow", expand=False)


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


async def prompt_for_decision(console: Console, keyboard: Keyboard, call: PendingApproval) -> Decision | None:
    """None leaves the call pending. There is no default answer, so a stray Enter decides nothing."""
    try:
        while True:
            match (await keyboard.line(QUESTION)).lower():
                case "y" | "yes":
                    return Decision(call.tool_call_id, approved=True)
                case "a" | "always":
                    return Decision(call.tool_call_id, approved=True, remember=True)
                case "n" | "no":
                    reason = await keyboard.line("Reason, for the model (optional): ")
                    return Decision(call.tool_call_id, approved=False, feedback=reason or None)
                case "e" | "edit":
                    if (arguments := await _prompt_for_arguments(console, keyboard)) is not None:
                        return Decision(call.tool_call_id, approved=True, arguments=arguments)
                case "l" | "later":
                    return None
    except EOFError:
        return None


async def _prompt_for_arguments(console: Console, keyboard: Keyboard) -> Json | None:
    while text := await keyboard.line("Arguments to run it with, as JSON (empty to go back): "):
        try:
            return parse_arguments(text)
        except ValueError as error:
            console.print(plain(str(error), "red"))
    return None
