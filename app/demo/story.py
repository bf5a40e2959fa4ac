"""The demo from start to end: open the shop, break it, investigate, and show what was done."""

import asyncio
import os
import signal
import sys
import webbrowser
from contextlib import ExitStack, suppress
from functools import partial

from rich.console import Console
from rich.text import Text

from app.client import Decision, Inquest, PendingApproval
from app.client.terminal import Terminal
from app.client.terminal.text import new_console, one_line
from app.demo import display
from app.demo.loopback import serve_in_thread
from app.demo.releases import BAD
from app.demo.scripted_model import scripted_model
from app.demo.service import running_service
from app.demo.shop import Shop, running_shop, shop_toolset
from app.domain.json_types import Json

_SECONDS_PER_WORD = 0.04
_TITLE = "Checkout is failing"
_DESCRIPTION = "Customers of the shop cannot check out. Find the cause, fix it, and check that the shop has recovered."
_SECTIONS = {
    "Root cause": "What broke checkout, in one or two sentences",
    "Evidence": "The figures and log lines that show it",
    "Outcome": "What was done, how the shop is now, and what is left to do",
}


def run_demo(models: Json | None, *, yes: bool, web: bool) -> int:
    """`models` is what `chosen_models` gives."""
    console = new_console()
    console.width = min(console.width, 100)
    console.print(display.welcome(scripted=models is None))
    with ExitStack() as stack:
        with console.status("Opening the shop"):
            shop = stack.enter_context(running_shop(broken=False))
        console.print(f"The shop is serving customers at {shop.url}", display.health(shop.current), sep="\n")
        if models is None:
            model_url = stack.enter_context(serve_in_thread(scripted_model(_SECONDS_PER_WORD * console.is_terminal)))
            model = {"model": "openai/scripted", "api_base": f"{model_url}/v1", "context_window": 32_000}
            models = {"models": {"scripted": model}}
        with console.status("Starting Inquest and its Postgres"):
            url = stack.enter_context(running_service({**models, "toolsets": {"shop": shop_toolset(shop.url)}}))
        console.print(f"Inquest is ready at {url}")
        shop.deploy(BAD)
        with console.status(f"Deploying {BAD.version}"):
            shop.wait_for_customers()
        console.print(f"Release {BAD.version} goes out", display.health(shop.current), sep="\n")
        completed = asyncio.run(_investigate(console, shop, url, yes=yes, web=web))
        if web:
            with suppress(KeyboardInterrupt):
                console.print(f"\nThe console stays open at {url} until you press Ctrl-C.", soft_wrap=True)
                while True:
                    signal.pause()
    return 0 if completed else 1


async def _investigate(console: Console, shop: Shop, url: str, *, yes: bool, web: bool) -> bool:
    async with Inquest(url, retry_seconds=10) as inquest:
        terminal = Terminal(inquest, console=console, output=console)
        model = (await inquest.request("GET", "/v1/models"))["items"][0]["name"]
        console.print(display.heading(f"Investigation: {_TITLE}"), one_line(f"Model: {model}", "dim"))
        turn = await inquest.investigate(_TITLE, _DESCRIPTION, sections=_SECTIONS)
        if web:
            console.print(f"Follow it in the console: {inquest.link(turn.id)}", soft_wrap=True)
            _open_browser(inquest.link(turn.id))
        decide = None if web and not yes else partial(_decide, terminal, yes=yes)
        turn = await terminal.attend(turn.id, decide, wait=web)
        console.print(display.heading("Answer"))
        terminal.show_answer(turn)

        console.print(display.heading("The shop, by its own count"), *map(display.health, shop.deployments), sep="\n")
        if display.is_healthy(shop.current):
            console.print(Text("The shop has recovered.", "bold green"))
        else:
            console.print(Text("The shop is still broken.", "bold yellow"))
        attempts = [attempt async for attempt in inquest.attempts(turn_id=turn.id)]
        console.print(display.heading("Journal (tool_call_attempts)"), display.journal(attempts))
        return turn.status == "completed"


async def _decide(terminal: Terminal, call: PendingApproval, *, yes: bool) -> Decision:
    if yes:
        terminal.console.print("Approving, as --yes asks.")
        return call.approve()
    if not os.isatty(0):
        terminal.console.print("Denying: there is no terminal to ask. --yes, or make demo YES=1, approves.")
        return call.deny()
    with suppress(EOFError):
        if await terminal.keyboard.confirm("Run it? [y/n] "):
            return call.approve()
    return call.deny()


def _open_browser(link: str) -> None:
    # Without a desktop, Python would start a text browser over the demo's own output.
    has_desktop = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if has_desktop and sys.stdout.isatty():
        webbrowser.open(link)
