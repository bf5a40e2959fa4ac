import threading

from tests.support.provider import Reply


def test_text_arrives_before_the_model_has_finished(api, provider):
    gate = threading.Event()
    script = provider.script(Reply("one two\u2028three", gate=gate))
    with api.live("POST", "/v1/turns", json={"ask": script.ask, "stream": True}) as events:
        assert [next(events).name, next(events).data] == ["turn_started", {"content": "one"}]
        gate.set()
        rest = list(events)
    assert "".join(event.data.get("content", "") for event in rest) == " two\u2028three"


def test_a_client_that_leaves_misses_nothing(api, provider, target):
    read = target.probe(hold=True)
    with api.live("POST", "/v1/turns", json={"ask": provider.script(read.call("read")).ask, "stream": True}) as events:
        seen = [next(events), next(events)]
    read.release()
    path = f"/v1/turns/{seen[0].data['turn_id']}/events"
    rest = api.sse("GET", path, headers={"Last-Event-ID": str(seen[-1].id)}, params={"after": 0})
    assert seen + rest == api.sse("GET", path)
    assert rest == api.sse("GET", path, params={"after": seen[-1].id})
    assert api.get(path, params={"after": rest[-1].id}).status_code == 204


def test_a_reader_stops_at_a_pause_unless_it_follows(api, provider, target):
    before = api.ask(provider.script(target.probe().call("write")).ask)
    pause = before.last("approval_required")
    assert api.events(pause["turn_id"]) == before
    assert api.events(pause["turn_id"], after=before[-1].id) == []
    with api.live("GET", f"/v1/turns/{pause['turn_id']}/events", params={"follow": True}) as followed:
        after = api.decide(pause)
        assert list(followed) == before + after
    assert api.events(pause["turn_id"]) == before + after


def test_a_cursor_past_the_end_still_closes(api, provider, target):
    read = target.probe(hold=True)
    turn = api.start(provider.script(read.call("read")).ask)
    with api.live("GET", f"/v1/turns/{turn['id']}/events", params={"after": 5000}) as events:
        read.release()
        assert list(events) == []


def test_a_replay_longer_than_one_page_is_whole(api, provider, target):
    script = provider.script([target.probe("x" * 3000).call("read") for _ in range(120)])
    live = api.ask(script.ask)
    assert len(live.results) == 120 and api.events(live[0].data["turn_id"]) == live


def test_cancel_stops_a_model_stream(api, provider):
    gate = threading.Event()
    script = provider.script(Reply("never finished", gate=gate))
    with api.live("POST", "/v1/turns", json={"ask": script.ask, "stream": True}) as events:
        turn_id, _ = next(events).data["turn_id"], next(events)
        assert api.post(f"/v1/turns/{turn_id}/cancel").json()["status"] == "cancelled"
        assert [event.name for event in events] == ["turn_cancelled"]
    gate.set()


def test_cancel_keeps_the_results_that_had_finished(api, provider, target):
    quick, slow = target.probe("kept"), target.probe(hold=True)
    script = provider.script([quick.call("read"), slow.call("read"), target.probe().call("write")])
    with api.live("POST", "/v1/turns", json={"ask": script.ask, "stream": True}) as events:
        started = next(events).data
        next(event for event in events if event.name == "tool_calling_result")
        api.post(f"/v1/turns/{started['turn_id']}/cancel").raise_for_status()
    slow.release()
    assert api.statuses(started["turn_id"]) == ["succeeded", "cancelled", "cancelled"]
    api.ask("Go on.", conversation_id=started["conversation_id"]).last("ai_answer_end")
    assert script.results()[0] == "kept"
