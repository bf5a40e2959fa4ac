"""List, approve and deny the calls that await approval on a running server."""

import argparse

from app.client import Decision, Inquest
from app.client.terminal import Terminal
from app.client.terminal.approvals import approval_card, parse_arguments
from app.client.terminal.command import Exit, UsageError, add_shared_arguments, print_json, run_command
from app.client.terminal.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "approve", "deny"], default="list")
    parser.add_argument("call", nargs="?", help="the call to decide: its id, or a start of it that no other has")
    add_shared_arguments(parser)
    parser.add_argument("--reason", metavar="TEXT", help="told to the model with the result")
    parser.add_argument("--arguments", metavar="JSON", help="approve with these arguments instead of the model's")
    parser.add_argument("--remember", action="store_true", help="approve the same call for the whole conversation")


def run(args: argparse.Namespace) -> int:
    return run_command(args, _list if args.action == "list" else _decide)


async def _list(terminal: Terminal, args: argparse.Namespace) -> Exit:
    if args.call or args.reason or args.arguments or args.remember:
        raise UsageError("`list` takes no call and no decision. Did you mean `approve` or `deny`?")
    approvals = [approval async for approval in terminal.inquest.approvals()]
    if args.json:
        print_json([approval.model_dump(mode="json") for approval in approvals])
        return Exit.OK
    for approval in approvals:
        terminal.output.print(approval_card(approval))
    hint = "Decide with: inquest approvals approve CALL, or: inquest approvals deny CALL --reason TEXT"
    terminal.console.print(plain(hint if approvals else "Nothing awaits approval.", "dim"), soft_wrap=True)
    return Exit.OK


async def _decide(terminal: Terminal, args: argparse.Namespace) -> Exit:
    approved = args.action == "approve"
    if not args.call:
        raise UsageError(f"Name the call to {args.action}; `inquest approvals` lists them")
    if not approved and (args.arguments is not None or args.remember):
        raise UsageError("--arguments and --remember go only with `approve`")
    try:
        arguments = None if args.arguments is None else parse_arguments(args.arguments)
    except ValueError as error:
        raise UsageError(str(error)) from None
    turn_id, call_id, tool_name = await _find(terminal.inquest, args.call)
    turn = await terminal.inquest.decide(turn_id, Decision(call_id, approved, args.reason, arguments, args.remember))
    if args.json:
        print_json(turn.model_dump(mode="json"))
        return Exit.OK
    terminal.output.print(plain(f"{'Approved' if approved else 'Denied'} {tool_name} ({call_id})."), soft_wrap=True)
    state = "Other calls of this turn still wait. " if turn.status == "paused" else ""
    terminal.console.print(plain(f"{state}Follow it with: inquest ask --turn {turn.id}", "dim"), soft_wrap=True)
    return Exit.OK


async def _find(inquest: Inquest, given: str) -> tuple[str, str, str]:
    """The call's turn, id and tool. A whole id is found even once decided, so that repeating a decision is harmless."""
    for attempt in [attempt async for attempt in inquest.attempts(tool_call_id=given)]:
        return attempt.turn_id, attempt.tool_call_id, attempt.tool_name
    matches = [call async for call in inquest.approvals() if call.tool_call_id.startswith(given)]
    if len(matches) != 1:
        count = f"{len(matches)} calls that await approval start" if matches else "No call that awaits approval starts"
        raise UsageError(f"{count} with {given!r}; `inquest approvals` lists them")
    return matches[0].turn_id, matches[0].tool_call_id, matches[0].tool_name
