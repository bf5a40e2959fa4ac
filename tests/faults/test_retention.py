"""Only what has ended is deleted, and only what the settings name."""

import pytest

from tests.faults.scenes import ANSWER
from tests.support.postgres import sql
from tests.support.waiting import eventually


@pytest.fixture
def two_turns(launch, provider, target):
    def start(**retention):
        """The paused turn is the older, so a sweep that reaches the other has passed it."""
        service = launch(retention=retention)
        paused = service.api.pause(provider.script([target.probe().call(t) for t in ("read", "write")], ANSWER).ask)
        ended = service.api.ask(provider.script(target.probe().call("read"), ANSWER).ask).last("ai_answer_end")
        return service, paused, ended

    return start


def test_old_events_go_but_the_ending_and_the_conversation_stay(two_turns):
    service, paused, ended = two_turns(events_seconds=1)
    api = service.api

    eventually(lambda: len(sql(service.database, "SELECT FROM events WHERE turn_id = $1", ended["turn_id"])) == 1)
    # A process still has the latest events in memory.
    service.kill()
    service.start()

    assert api.events(ended["turn_id"]).names == ["ai_answer_end"]
    assert api.fetch(f"/v1/conversations/{ended['conversation_id']}")["messages"][-1]["content"] == ANSWER
    assert api.statuses(ended["turn_id"]) == ["succeeded"]
    assert api.events(paused["turn_id"]).names[0] == "turn_started"


def test_old_conversations_go_but_their_journal_stays(two_turns):
    service, paused, ended = two_turns(conversations_seconds=1)
    api = service.api

    eventually(lambda: api.get(f"/v1/conversations/{ended['conversation_id']}").status_code == 404)

    assert api.get(f"/v1/turns/{ended['turn_id']}").status_code == 404
    assert not sql(service.database, "SELECT FROM events WHERE turn_id = $1", ended["turn_id"])
    assert api.statuses(ended["turn_id"]) == ["succeeded"]
    api.decide(paused).last("ai_answer_end")


def test_the_journal_goes_if_asked_but_for_open_turns_and_unsettled_writes(two_turns, provider, target):
    service, paused, _ = two_turns(journal_seconds=1)
    api = service.api
    calls = [target.probe(drop=True).call("write"), target.probe().call("write")]
    turn_id = api.decide(api.pause(provider.script(calls, ANSWER).ask)).last("ai_answer_end")["turn_id"]

    eventually(lambda: api.statuses(turn_id) == ["outcome_unknown"])

    assert api.statuses(paused["turn_id"]) == ["succeeded", "awaiting_approval"]
    api.post(f"/v1/tool-call-attempts/{api.attempts(turn_id)[0]['id']}/settlement", json={"happened": False})
    eventually(lambda: not api.attempts(turn_id))


def test_a_slack_delivery_is_forgotten_only_once_slack_has_given_it_up(launch):
    service = launch(retention={"events_seconds": 1})
    ages = "('old', now() - interval '4 days'), ('recent', now() - interval '2 days')"
    sql(service.database, f"INSERT INTO slack_deliveries VALUES {ages}")

    eventually(lambda: [row["key"] for row in sql(service.database, "SELECT key FROM slack_deliveries")] == ["recent"])
