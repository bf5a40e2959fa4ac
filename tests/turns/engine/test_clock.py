import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from app.domain.records import Progress
from app.turns.engine.clock import time_to_tell

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def test_a_plain_question_has_the_time_and_each_request_begins_with_the_one_before(api, provider, target):
    script, began = provider.script(target.probe().call("read"), "Fine.", "Still fine."), datetime.now(UTC)
    end = api.ask(script.ask).last("ai_answer_end")
    api.ask("And now?", conversation_id=end["conversation_id"])

    first, second, third = (request["messages"] for request in script.requests)
    told = datetime.fromisoformat(re.search(r"asked at about (\S+), a \w+day\.\Z", first[0]["content"])[1])
    assert began.replace(microsecond=0) <= told <= datetime.now(UTC)
    assert first[1]["content"] == script.ask
    assert second[: len(first)] == first and third[: len(second)] == second


@pytest.mark.parametrize(("told", "minutes", "is_kept"), [(NOON, 9, True), (NOON, 10, False), (None, 1, False)])
def test_a_later_follow_up_gets_its_own_time(told, minutes, is_kept):
    now = NOON + timedelta(minutes=minutes)
    assert time_to_tell(now, SimpleNamespace(progress=Progress(told_time=told))) == (NOON if is_kept else now)
