"""What the commands that talk to a server share: their flags and their exit codes."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from enum import IntEnum

from app.client.errors import ApiError, InquestError, Unreachable
from app.client.inquest import DEFAULT_URL, Inquest
from app.client.terminal.session import Terminal
from app.client.terminal.text import as_json, new_console, plain


class Exit(IntEnum):
    """The exit codes of `inquest ask` and `inquest approvals`."""

    OK = 0
    FAILED = 1
    USAGE = 2
    PAUSED = 3
    CANCELLED = 4
    OUTCOME_UNKNOWN = 5
    REFUSED = 6
    UNREACHABLE = 7
    INTERRUPTED = 130


class UsageError(InquestError):
    """The command line cannot be acted on."""


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help=f"the server (default: INQUEST_URL, else {DEFAULT_URL})")
    parser.add_argument("--key", help="an API key or token; prefer INQUEST_API_KEY, which `ps` does not show")
    parser.add_argument("--json", action="store_true", help="print one JSON document, and never prompt")


def print_json(value: object) -> None:
    print(as_json(value, indent=2), flush=True)


def run_command(args: argparse.Namespace, command: Callable[[Terminal, argparse.Namespace], Awaitable[Exit]]) -> int:
    async def connected() -> Exit:
        async with Inquest(args.url, args.key) as inquest:
            return await command(Terminal(inquest), args)

    try:
        return asyncio.run(connected())
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except InquestError as error:
        code, name, hint = _explain(error)
        new_console(stderr=True).print(plain(f"inquest: {error}{hint}", "red"), soft_wrap=True)
        if args.json:
            print_json({"error": {"code": name, "message": str(error)}})
        return code


def _explain(error: InquestError) -> tuple[Exit, str, str]:
    if isinstance(error, Unreachable):
        return Exit.UNREACHABLE, "unreachable", "\nStart a server with `inquest serve`, or set INQUEST_URL or --url."
    if not isinstance(error, ApiError):
        return Exit.USAGE, "usage", ""
    hints = {
        "unauthenticated": "\nSet INQUEST_API_KEY to a valid key or token.",
        "not_as_shown": "\n`inquest approvals` shows it as it is now, with the command that approves that.",
        "conversation_busy": f"\nSee that turn with: inquest ask --turn {error.problem.get('turn_id')}",
    }
    return Exit.REFUSED, error.code, hints.get(error.code, "")
