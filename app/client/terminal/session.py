"""Shows a turn on a terminal, and asks the person there to decide its calls."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, nullcontext

from rich.console import Console
from rich.live import Live

from app.client.errors import ApiError
from app.client.inquest import Inquest
from app.client.terminal.approvals import Prompt, approval_card
from app.client.terminal.keyboard import Keyboard
from app.client.terminal.progress import Progress
from app.client.terminal.text import as_json, markdown, new_console, plain, spending, visible
from app.client.types import Decision, PendingApproval, Turn

# Answers for one call, or gives None to leave it pending.
Decider = Callable[[PendingApproval], Awaitable[Decision | None]]


class Terminal:
    """Shows turns to a person: progress and prompts on `console` (standard error), the answer alone on `output`."""

    def __init__(self, inquest: Inquest, *, console: Console | None = None, output: Console | None = None) -> None:
        self.inquest = inquest
        self.console = console or new_console(stderr=True)
        self.output = output or new_console()
        self.keyboard = Keyboard(self.console)

    async def prompt(self, call: PendingApproval) -> Decision | None:
        """The `Decider` that asks the person at the keyboard."""
        return await Prompt(self.inquest, self.console, self.keyboard).decide(call)

    async def attend(self, turn_id: str, decide: Decider | None = None, *, wait: bool = False, after: int = 0) -> Turn:
        """Shows the turn until it ends, or pauses on calls that `decide` leaves. `wait` waits for others to decide."""
        progress = Progress(self.console)
        # The versions of calls that need nothing more from here. An edit makes a new one, which is asked about again.
        done_with: set[str] = set()
        while True:
            after = await self._show_events(progress, turn_id, after)
            turn = await self.inquest.turn(turn_id)
            if turn.working or turn.last_event_id > after:
                continue
            if turn.status != "paused":
                return turn
            call = next((call for call in turn.pending_approvals if _version(call) not in done_with), None)
            if call is not None:
                self.console.print(approval_card(call))
                if left := await self._get_decided(turn, call, decide) if decide else call:
                    done_with.add(_version(left))
            elif wait:
                self.console.print(plain(f"Waiting for a decision: {self.inquest.link(turn_id)}"), soft_wrap=True)
                await self._next_event(turn)
            else:
                return turn

    def show_answer(self, turn: Turn) -> None:
        """Rendered on a terminal; as Markdown source in a pipe."""
        if turn.analysis and self.output.is_terminal:
            self.output.print()
            self.output.print(markdown(turn.analysis))
            self.output.print()
        elif turn.analysis:
            self.output.file.write(visible(turn.analysis) + "\n")
            self.output.file.flush()
        if turn.finish_reason == "length":
            self.console.print(plain("This answer is cut off: the model reached its output limit.", "yellow"))
        if turn.error and turn.status == "failed":
            self.console.print(plain(f"The turn failed: {turn.error.message} ({turn.error.code})", "red"))
        self.console.print(plain(spending(turn.usage), "dim"))

    async def _show_events(self, progress: Progress, turn_id: str, after: int) -> int:
        status = Live(console=self.console, get_renderable=progress.status, transient=True, auto_refresh=False)
        with status if self.console.is_interactive else nullcontext():
            redrawing = asyncio.create_task(_redraw(status))
            try:
                async for event in self.inquest.events(turn_id, after=after):
                    progress.show(event)
                    after = event.id
            finally:
                await _stop(redrawing)
        return after

    async def _get_decided(self, turn: Turn, call: PendingApproval, decide: Decider) -> PendingApproval | None:
        """Gives the call if it is left for others. A decision or an edit made elsewhere withdraws the question."""
        elsewhere = asyncio.create_task(self._until_changed(turn, call))
        try:
            while True:
                here = asyncio.ensure_future(decide(call))
                try:
                    await asyncio.wait([here, elsewhere], return_when=asyncio.FIRST_COMPLETED)
                    if not here.done():
                        await elsewhere
                        return None
                finally:
                    await _stop(here)
                if (decision := here.result()) is None:
                    return call
                try:
                    waiting = (await self.inquest.decide(turn.id, decision)).pending_approvals
                    return next((left for left in waiting if left.tool_call_id == call.tool_call_id), None)
                except ApiError as error:
                    if error.status not in (403, 409, 422):
                        raise
                    self.console.print(plain(error.detail, "red"))
                    # Only an edit can be mended by asking again.
                    is_edit = decision.arguments not in (None, call.params)
                    if not (is_edit and (error.status == 422 or error.code == "not_as_shown")):
                        return call
                    self.console.print(approval_card(call))
        finally:
            await _stop(elsewhere)

    async def _until_changed(self, turn: Turn, call: PendingApproval) -> None:
        while _version(call) in map(_version, turn.pending_approvals):
            await self._next_event(turn)
            turn = await self.inquest.turn(turn.id)

    async def _next_event(self, turn: Turn) -> None:
        async with aclosing(self.inquest.events(turn.id, after=turn.last_event_id, follow=True)) as events:
            await anext(events, None)


def _version(call: PendingApproval) -> str:
    """Equal while an approval of the call would mean the same."""
    return as_json([call.tool_call_id, call.params, call.plan and call.plan.id])


async def _redraw(status: Live) -> None:
    # On the loop: rich's own thread can redraw in the middle of a print, which leaves stale lines on the screen.
    while status.is_started:
        status.refresh()
        await asyncio.sleep(0.1)


async def _stop(task: asyncio.Future[Decision | None] | asyncio.Future[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
