import uuid

from tests.support.postgres import sql


def ids(api, **filters):
    found, cursor = [], {}
    while True:
        page = api.fetch("/v1/turns", **filters, **cursor)
        found += [turn["id"] for turn in page["items"]]
        if not page["next_cursor"]:
            return found
        cursor = {"cursor": page["next_cursor"]}


def test_filters_and_pages(service, api, provider, target):
    first = api.turn(api.ask(provider.script().ask).last("ai_answer_end")["turn_id"])
    own = {"conversation_id": first["conversation_id"]}
    second = api.turn(api.ask("And now?", **own).last("ai_answer_end")["turn_id"])
    other = api.turn(api.pause(provider.script(target.probe().call("write")).ask)["turn_id"])
    assert ids(api, limit=1, **own) == ids(api, requested_by="local", **own) == [second["id"], first["id"]]
    assert ids(api, since=second["created_at"], **own) == [second["id"]]
    assert ids(api, until=second["created_at"], **own) == [first["id"]]
    assert api.fetch("/v1/turns", status="paused", since=other["created_at"])["items"] == [other]
    for nothing in ({"status": "failed"}, {"requested_by": "nobody"}, {"schedule_id": str(uuid.uuid4())}):
        assert ids(api, **own, **nothing) == []
    assert api.get("/v1/turns", params={"cursor": "9" * 55}).status_code == 200

    change = "UPDATE turns SET created_at = '2020-01-01', analysis = repeat('x', 8000000) WHERE conversation_id = $1"
    sql(service.database, change, uuid.UUID(first["conversation_id"]))
    assert len(api.fetch("/v1/turns", **own)["items"]) == 1
    assert ids(api, order="asc", **own) == sorted([first["id"], second["id"]])
    api.delete(f"/v1/conversations/{first['conversation_id']}").raise_for_status()
