"""List, preview, approve and deny the calls that await approval on a running server."""

import argparse
import shlex

from app.client import Attempt, Decision, Inquest, Plan
from app.client.json_types import Json
from app.client.terminal import Terminal
from app.client.terminal.approvals import approval_card, parse_arguments, preview_card, tally
from app.client.terminal.command import Exit, UsageError, add_shared_arguments, print_json, run_command
from app.client.terminal.text import as_json, plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "preview", "approve", "deny"], default="list")
    parser.add_argument("call", nargs="?", help="the call to decide: its id, or a start of it that no other has")
    add_shared_arguments(parser)
    parser.add_argument("--reason", metavar="TEXT", help="told to the model with the result")
    parser.add_argument("--arguments", metavar="JSON", help="preview or approve these arguments instead of the model's")
    parser.add_argument("--plan", metavar="ID", help="approve only if this is still the call's plan")
    parser.add_argument("--remember", action="store_true", help="approve the same call for the whole conversation")


def run(args: argparse.Namespace) -> int:
    return run_command(args, {"list": _list, "preview": _preview}.get(args.action, _decide))


async def _list(terminal: Terminal, args: argparse.Namespace) -> Exit:
    if args.call or args.reason or args.arguments or args.plan or args.remember:
        raise UsageError("`list` takes no call and no decision. Did you mean `approve` or `deny`?")
    approvals = [approval async for approval in terminal.inquest.approvals()]
    if args.json:
        print_json([approval.model_dump(mode="json") for approval in approvals])
        return Exit.OK
    for call in approvals:
        terminal.output.print(approval_card(call))
        _show_how_to_approve(terminal, call.tool_call_id, call.approve().arguments, call.plan)
    hint = "Deny with: inquest approvals deny CALL --reason TEXT"
    terminal.console.print(plain(hint if approvals else "Nothing awaits approval.", "dim"), soft_wrap=True)
    return Exit.OK


async def _preview(terminal: Terminal, args: argparse.Namespace) -> Exit:
    arguments = _edited_arguments(args)
    if arguments is None or args.reason or args.plan or args.remember:
        raise UsageError("`preview` takes a call and --arguments, and no decision")
    attempt = await _find(terminal.inquest, args.call)
    edit = await terminal.inquest.preview(attempt.id, arguments)
    if args.json:
        print_json(edit.model_dump(mode="json"))
        return Exit.OK
    terminal.output.print(preview_card(attempt.tool_name, edit))
    _show_how_to_approve(terminal, attempt.tool_call_id, arguments, edit.plan)
    return Exit.OK


async def _decide(terminal: Terminal, args: argparse.Namespace) -> Exit:
    approved = args.action == "approve"
    if not approved and (args.arguments is not None or args.plan or args.remember):
        raise UsageError("--arguments, --plan and --remember go only with `approve`")
    arguments = _edited_arguments(args)
    attempt = await _find(terminal.inquest, args.call)
    call_id = attempt.tool_call_id
    decision = Decision(call_id, approved, args.reason, arguments, args.remember, args.plan)
    turn = await terminal.inquest.decide(attempt.turn_id, decision)
    if args.json:
        print_json(turn.model_dump(mode="json"))
        return Exit.OK
    name = f"{attempt.tool_name} ({call_id})"
    if waiting := next((call for call in turn.pending_approvals if call.tool_call_id == call_id), None):
        outcome = f"Recorded, but {name} still waits for someone else. Approvals: {tally(waiting)}."
    elif approved and (now := await _find(terminal.inquest, call_id)).error_code == "stale_plan":
        outcome = f"{name} did not run. {now.result}"
    else:
        outcome = f"{'Approved' if approved else 'Denied'} {name}."
    terminal.output.print(plain(outcome), soft_wrap=True)
    others = "Other calls of this turn still wait. " if turn.status == "paused" and not waiting else ""
    terminal.console.print(plain(f"{others}Follow it with: inquest ask --turn {turn.id}", "dim"), soft_wrap=True)
    return Exit.OK


def _show_how_to_approve(terminal: Terminal, call_id: str, arguments: Json | None, plan: Plan | None) -> None:
    """Prints the command that approves what was just shown, and nothing else."""
    words = ["inquest", "approvals", "approve", call_id]
    words += [] if arguments is None else ["--arguments", as_json(arguments)]
    words += ["--plan", plan.id] if plan else []
    terminal.console.print(plain(f"Approve with: {shlex.join(words)}", "dim"), soft_wrap=True)


def _edited_arguments(args: argparse.Namespace) -> Json | None:
    try:
        return None if args.arguments is None else parse_arguments(args.arguments)
    except ValueError as error:
        raise UsageError(str(error)) from None


async def _find(inquest: Inquest, given: str | None) -> Attempt:
    """A whole id is found even once it is decided, so that repeating a decision is harmless."""
    if not given:
        raise UsageError("Name the call; `inquest approvals` lists them")
    matches = [attempt async for attempt in inquest.attempts(tool_call_id=given)] or [
        attempt
        async for attempt in inquest.attempts(status="awaiting_approval")
        if attempt.tool_call_id.startswith(given)
    ]
    if len(matches) != 1:
        count = f"{len(matches)} calls that await approval start" if matches else "No call that awaits approval starts"
        raise UsageError(f"{count} with {given!r}; `inquest approvals` lists them")
    return matches[0]
