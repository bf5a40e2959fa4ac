from dataclasses import dataclass, field

import pytest

from app.llm.continuing import whole_reply
from app.llm.model import ModelError, Reply, Usage
from tests.llm.helpers import Heard, request_of, user


@dataclass
class Writer:
    """A model that gives each (text, finish reason) in turn. Without a reason, it fails after the text."""

    parts: list
    context_window: int = 16_000
    max_output_tokens: int = 1_000
    name: str = "main"
    requests: list = field(default_factory=list)

    async def reply(self, request, listener):
        self.requests.append(request)
        text, reason = self.parts.pop(0)
        listener.delta("content", text)
        if not reason:
            listener.restart()
            raise ModelError("provider_error", "down")
        return Reply(text, "", [], Usage(100, 10, 0, 1.0), self.name, reason)


@pytest.mark.parametrize(
    ("more", "content", "reason", "paid"),
    [
        ([(" pool.", "stop")], "It is the pool.", "stop", 2),
        ([("It is the pool.", "stop")], "It is the pool.", "stop", 2),
        ([(" big", "length"), (" old", "length")], "It is the big old", "length", 3),
        ([(" po", None)], "It is the", "length", 1),
        ([(" ", "stop")], "It is the", "length", 2),
    ],
)
async def test_a_cut_answer_is_continued_and_its_deltas_add_up_to_it(more, content, reason, paid):
    model, heard = Writer([("It is the", "length"), *more]), Heard()
    reply = await whole_reply(model, request_of(user("Why?")), heard)
    assert (reply.content, reply.finish_reason, reply.usage) == (content, reason, Usage(100 * paid, 10 * paid, 0, paid))
    standing = heard[heard.index("restart") + 1 :] if "restart" in heard else heard
    assert "".join(text for _, text in standing) == content
    assert (model.requests[1].messages[1].body["content"], model.requests[1].tool_choice) == ("It is the", "none")


@pytest.mark.parametrize(
    ("text", "options"),
    [("word " * 12_000, {}), ("{", {"response_format": {"type": "json_object"}})],
    ids=["full", "json"],
)
async def test_it_is_not_continued_without_room_or_under_a_format(text, options):
    reply = await whole_reply(Writer([(text, "length")]), request_of(user("Why?"), **options), Heard())
    assert (reply.content, reply.finish_reason) == (text, "length")
