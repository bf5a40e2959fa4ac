"""Has a model finish an answer that its output limit cut off."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

from app.llm.context.tokens import new_message, prompt_room, request_tokens
from app.llm.model import Model, ModelError, Reply, ReplyListener, Request, Usage

logger = logging.getLogger(__name__)

_MOST_CONTINUATIONS = 2
_GO_ON = new_message(
    {
        "role": "user",
        "content": "The output limit cut your answer off. Write only the rest, briefly. It is joined to your last "
        "character as it is, so begin with a space or a line break if one is due.",
    }
)


@dataclass(frozen=True)
class _AfterText:
    """Hears a continuation. A restart voids all of a step's deltas, so the text before it is said again."""

    listener: ReplyListener
    earlier: str

    def delta(self, kind: Literal["content", "reasoning"], text: str) -> None:
        self.listener.delta(kind, text)

    def restart(self) -> None:
        self.listener.restart()
        self.listener.delta("content", self.earlier)


async def whole_reply(model: Model, request: Request, listener: ReplyListener) -> Reply:
    """The model's reply with its continuations. Its `finish_reason` is `length` if it is still cut off."""
    reply = await model.reply(request, listener)
    # Under a response format, a continuation would begin a new document.
    is_free_text = not request.response_format or request.response_format["type"] == "text"
    for _ in range(_MOST_CONTINUATIONS):
        if reply.finish_reason != "length" or reply.calls or not reply.content.strip() or not is_free_text:
            break
        so_far = new_message({"role": "assistant", "content": reply.content}, reply.replay)
        going_on = replace(request, messages=[*request.messages, so_far, _GO_ON], tool_choice="none")
        if request_tokens(going_on) > prompt_room(model):
            break
        after_text = _AfterText(listener, reply.content)
        try:
            more = await model.reply(going_on, after_text)
        except ModelError as error:
            logger.warning("Model %s did not finish its answer (%s), which stays cut off", model.name, error.code)
            break
        reply = replace(reply, usage=_together(reply.usage, more.usage))
        if more.calls or not more.content.strip():
            after_text.restart()
            break
        content = reply.content + more.content
        if more.content.startswith(reply.content):
            # The model began again.
            content = more.content
            _AfterText(listener, content).restart()
        reply = replace(reply, content=content, finish_reason=more.finish_reason)
    return reply


def _together(first: Usage, second: Usage) -> Usage:
    return Usage(
        first.prompt_tokens + second.prompt_tokens,
        first.completion_tokens + second.completion_tokens,
        first.cached_tokens + second.cached_tokens,
        None if first.cost is None or second.cost is None else first.cost + second.cost,
    )
