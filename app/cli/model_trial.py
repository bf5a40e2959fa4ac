"""Sends a model what a turn would, with the real prompt and tools. No call that it makes is run."""

import asyncio

from app.cli.report import Report
from app.config.root import Config
from app.investigations.briefing import Briefing
from app.llm.context.tokens import new_message, prompt_room
from app.llm.model import Model, ModelError, Request
from app.llm.written_calls import is_written_call
from app.tools.admission import Admission
from app.tools.listing import list_tools
from app.turns.engine.read_result_tool import READ_RESULT

_SECONDS = 60
_ASK = "This is a connection test. Reply with: ok"
_ASK_FOR_A_CALL = f'This is a connection test. Call the tool {READ_RESULT} with the tool_call_id "test".'


class _Unheard:
    """Discards the streamed text."""

    def delta(self, kind: str, text: str) -> None:
        return None

    def restart(self) -> None:
        return None


async def try_model(model: Model, config: Config, briefing: Briefing, admission: Admission, report: Report) -> None:
    subject = f"model {model.name}"
    listing = list_tools(admission, most=config.limits.max_listed_tools, room=prompt_room(model))
    can_call = any(entry.tool.name == READ_RESULT for entry in listing.listed)
    request = Request(
        briefing.system_prompt(listing.admission.offered_toolsets, None),
        [new_message({"role": "user", "content": _ASK_FOR_A_CALL if can_call else _ASK})],
        listing.definitions,
    )
    try:
        async with asyncio.timeout(_SECONDS):
            reply = await model.reply(request, _Unheard())
    except (ModelError, TimeoutError) as error:
        return report.line("FAIL", subject, str(error) or f"no answer within {_SECONDS} seconds")
    if not reply.calls and is_written_call(reply.content, admission.entries):
        return report.line("FAIL", subject, "wrote a tool call as text; turn on its server's parser for tool calls")
    report.line("ok", subject, f"answered; its window is {model.context_window:,} tokens")
    if can_call and not reply.calls:
        report.line("note", subject, "was asked to call a tool, and did not. It may not support tools.")
    if listing.finder:
        shown = f"is shown {len(listing.listed)} tools, and must search for the rest of the {len(admission.offered)}"
        report.line("note", subject, f"{shown}. Its window and limits.max_listed_tools, up to 128, decide how many.")
    return None
