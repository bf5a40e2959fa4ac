import json

import pytest

JOURNAL = "/v1/tool-call-attempts"


@pytest.fixture
def turn_id(api, provider, target):
    """Three reads, then a write whose outcome is unknown."""
    script = provider.script([target.probe().call("read") for _ in range(3)], target.probe(status=502).call("write"))
    return api.decide(api.pause(script.ask)).last("ai_answer_end")["turn_id"]


def every_page(api, path, **params):
    page = api.fetch(path, **params)
    rest = every_page(api, path, **params | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
    return [page["items"], *rest]


def test_pages_hold_the_journal_in_call_order(api, turn_id):
    whole = api.attempts(turn_id)
    assert every_page(api, JOURNAL, turn_id=turn_id, limit=3) == [whole[:3], whole[3:]]
    assert every_page(api, JOURNAL, turn_id=turn_id, limit=2, order="desc") == [whole[:1:-1], whole[1::-1]]
    assert api.fetch(JOURNAL, turn_id=turn_id, results=False)["items"] == [{**a, "result": None} for a in whole]


def test_a_page_of_long_results_ends_early_and_loses_none(api, provider, target):
    script = provider.script([target.probe("word " * 79_000).call("read") for _ in range(45)])
    pages = every_page(api, JOURNAL, turn_id=api.ask(script.ask).last("ai_answer_end")["turn_id"])
    assert len(pages) == 3
    assert [len(attempt["result"]) for page in pages for attempt in page] == [395_000] * 45


def test_filters(api, turn_id):
    *reads, write = api.attempts(turn_id)

    def found(**filters):
        return api.fetch(JOURNAL, turn_id=turn_id, **filters)["items"]

    assert found(tool_name="write") == found(status="outcome_unknown") == found(since=write["created_at"]) == [write]
    assert found(tool_call_id=write["tool_call_id"]) == [write]
    assert found(until=write["created_at"]) == reads
    assert found(person=write["decided_by"]) == [*reads, write]
    assert found(person="nobody\x00") == found(tool_call_id="invented") == []


def test_the_export_is_the_journal_as_json_lines(api, turn_id):
    exported = api.get(f"{JOURNAL}/export", params={"turn_id": turn_id}).text
    assert [json.loads(line) for line in exported.splitlines()] == api.attempts(turn_id)


def test_the_first_settlement_of_an_unknown_outcome_stands(api, turn_id):
    read, *_, write = api.attempts(turn_id)
    finding = {"happened": True, "note": "It is in the audit log."}
    assert api.post(f"{JOURNAL}/{read['id']}/settlement", json=finding).json()["code"] == "not_pending"
    settled = api.post(f"{JOURNAL}/{write['id']}/settlement", json=finding).json()
    assert settled["settlement"].items() >= {**finding, "by": write["decided_by"]}.items()
    assert api.post(f"{JOURNAL}/{write['id']}/settlement", json=finding).json() == settled
    assert api.post(f"{JOURNAL}/{write['id']}/settlement", json={"happened": False}).json()["code"] == "already_decided"
    assert api.fetch(JOURNAL, turn_id=turn_id, settled=True)["items"] == [settled]


def test_the_journal_outlives_its_conversation(api, turn_id):
    before = api.attempts(turn_id)
    path = f"/v1/conversations/{before[0]['conversation_id']}"
    assert api.fetch("/v1/conversations", limit=1)["items"][0]["latest_turn"] == {"id": turn_id, "status": "completed"}
    assert api.delete(path).status_code == 204
    assert api.get(path).status_code == api.get(f"/v1/turns/{turn_id}").status_code == 404
    assert api.attempts(turn_id) == before
