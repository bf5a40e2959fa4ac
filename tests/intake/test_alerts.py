import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.investigations import StormConfig
from app.store.alert_slots import next_slots

HOOK = "/v1/hooks/alertmanager"
TENANTS = ("race", "full", "resolve", "other")


def alert(name="Unscripted", **members):
    episode = {"startsAt": "2026-03-01T10:00:00.123456789Z", "fingerprint": uuid4().hex[:16]}
    return {"status": "firing", "labels": {"alertname": name}, "annotations": {}, **episode, **members}


def post(api, *alerts, expect=202, **members):
    # json.dumps, since httpx cannot encode a lone surrogate.
    body = json.dumps({"version": "4", "status": "firing", "alerts": alerts, **members})
    reply = api.post(HOOK, content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == expect, reply.text
    return reply.json()["turn_ids"]


def test_an_episode_has_one_turn_however_its_copies_differ(api, provider):
    script = provider.script("Done.")
    first = alert(script.ask, annotations={"summary": "91% full"})
    (turn_id,) = post(api, first, first)
    later_reading = {
        **first,
        "annotations": {"summary": "93% full"},
        "values": {"A": 93},
        "endsAt": "0001-01-01T00:00:00Z",
    }
    other_zone = {**first, "startsAt": "2026-03-01T15:30:00.123456789+05:30"}
    assert post(api, later_reading, externalURL="http://peer.example") == post(api, other_zone) == [turn_id]
    turn = api.wait_for(turn_id, "completed")
    assert post(api, first) == [turn_id] and len(script.requests) == 1
    assert turn["metadata"]["alert"]["labels"] == first["labels"] and "Key Findings" in turn["sections"]
    assert post(api, {**first, "startsAt": "2026-03-04T10:00:00Z"}) != [turn_id]


def test_only_firing_alerts_start_turns(api):
    assert post(api) == post(api, alert(status="resolved")) == post(api, alert(status=None), status="resolved") == []
    assert len(set(post(api, alert(), alert(status="resolved"), alert()))) == 2


def test_without_a_fingerprint_the_labels_name_the_alert(api):
    labels = {"alertname": uuid4().hex, "pod": "a"}
    bare = {"startsAt": "0001-01-01T00:00:00+10:00"}
    one, other = post(api, {**bare, "labels": labels}, {**bare, "labels": {**labels, "pod": "b"}, "annotations": None})
    assert one != other and post(api, {**bare, "labels": dict(reversed(labels.items())), "fingerprint": ""}) == [one]


def test_labels_and_annotations_are_data_of_bounded_size(api, provider):
    script = provider.script("Done.")
    notes = {
        "description": "{{ $labels.pod }} {{ 7*7 }}",
        "dump": "x" * 1_000_000,
        "runbook_url": "https://wiki.example/a",
    }
    labels = {"alertname": script.ask, "odd\x00": "\ud83d {0}", "port": 80}
    api.wait_for(*post(api, alert(labels=labels, annotations=notes)), "completed")
    system, user = (message["content"] for message in script.requests[0]["messages"])
    assert all(text in user for text in (notes["description"], notes["runbook_url"], '"odd": "\ufffd {0}"', '"80"'))
    assert len(user) < 4_000 and "7*7" not in system


@pytest.mark.parametrize("change", [{"startsAt": "noon"}, {"startsAt": None}, {"labels": ["a"]}, {"status": "pending"}])
def test_a_bad_alert_is_refused_with_its_field(api, change):
    reply = api.post(HOOK, json={"alerts": [alert(**change)]})
    assert reply.status_code == 422 and next(iter(change)) in reply.json()["detail"]


def test_a_bad_alert_costs_no_other(api):
    reply = api.post(HOOK, json={"alerts": [alert(startsAt="noon"), alert(annotations={"a": None, "b": True}), 5]})
    assert reply.status_code == 202 and len(reply.json()["turn_ids"]) == 1
    assert [cause.partition(":")[0] for cause in reply.json()["refused"]] == ["alerts.0.startsAt", "alerts.2"]


def test_what_grafana_adds_reaches_the_model(api, provider):
    script = provider.script("Done.")
    added = {"valueString": "[ var='B' labels={host=mq-1} ]", "panelURL": "https://grafana.example/d/a?viewPanel=2"}
    api.wait_for(*post(api, alert(script.ask, values={"B": 6.70512, "C": None}, **added)), "completed")
    assert all(text in script.requests[0]["messages"][-1]["content"] for text in ("6.70512", *added.values()))


@pytest.fixture(scope="module")
def capped(launch_for_module):
    """Two replicas that start 2 alerts an hour for each tenant, and let 3 wait."""
    keys = [{"name": "alerts", "key": f"key-of-the-tenant-{t}", "roles": ["ask"], "tenant": t} for t in TENANTS]
    keys.append({"name": "approver", "key": "key-of-the-tenant-approver", "roles": ["approve"]})
    sections = {"auth": {"keys": keys}, "alerts": {"storm": {"max_turns": 2, "per_seconds": 3600, "max_waiting": 3}}}
    first = launch_for_module(wait=False, **sections)
    replicas = [launch_for_module(first.database, **sections), first.wait_until_ready()]
    clients = {t: [replica.as_key(f"key-of-the-tenant-{t}") for replica in replicas] for t in (*TENANTS, "approver")}
    yield clients
    for client in (client for pair in clients.values() for client in pair):
        client.close()


def is_held(api, turn_id):
    return "held_until" in api.turn(turn_id)["metadata"]


def test_posting_alerts_needs_the_ask_role(capped):
    assert capped["approver"][0].post(HOOK, json={"alerts": []}).status_code == 403


def test_peers_that_race_on_two_replicas_share_their_turns_and_one_cap(capped, provider):
    script, (api, _) = provider.script("Done."), capped["race"]
    alerts = [alert(script.ask) for _ in range(5)]
    with ThreadPoolExecutor(20) as pool:
        copies = [copy for copy in alerts for _ in range(4)]
        turn_ids = {turn_id for (turn_id,) in pool.map(post, cycle(capped["race"]), copies)}
    held = {turn_id for turn_id in turn_ids if is_held(api, turn_id)}
    assert (len(turn_ids), len(held)) == (5, 3)
    for turn_id in turn_ids - held:
        api.wait_for(turn_id, "completed")
    # Neither a person nor another tenant waits behind the storm.
    api.ask("A question").last("ai_answer_end")
    capped["other"][0].wait_for(*post(capped["other"][0], alert()), "completed")
    assert {api.turn(turn_id)["status"] for turn_id in held} == {"queued"} and len(script.requests) == 2


def test_with_no_room_to_wait_the_sender_is_told_to_retry(capped):
    api, peer = capped["full"]
    alerts = [alert() for _ in range(7)]
    taken = post(api, *alerts, expect=503)
    refusal = peer.post(HOOK, json={"alerts": alerts})
    assert len(taken) == 5 and refusal.json()["turn_ids"] == taken and refusal.json()["code"] == "alert_storm"
    assert "2 of 7" in refusal.json()["detail"] and refusal.headers["Retry-After"]
    assert post(peer, *alerts[:5]) == taken


def test_an_alert_that_resolves_while_it_waits_gives_up_its_place(capped, provider, target):
    api, peer = capped["resolve"]
    alerts = [alert(provider.script(target.probe("done").call("write")).ask) for _ in range(5)]
    started, *_, waiting = post(api, *alerts)
    api.wait_for(started, "paused")
    newcomer = alert()
    post(api, newcomer, expect=503)
    (admitted,) = post(peer, {**alerts[0], "status": "resolved"}, {**alerts[-1], "status": "resolved"}, newcomer)
    assert [api.turn(turn_id)["status"] for turn_id in (started, waiting, admitted)] == [
        "paused",
        "cancelled",
        "queued",
    ]


def test_held_alerts_outlive_a_crash_and_start_in_their_time_with_the_configured_options(launch, provider, target):
    options = {"model": "small", "instructions": "Be brief.", "approval_mode": "unattended"}
    storm = {"max_turns": 1, "per_seconds": 1.5}
    service = launch(alerts={**options, "storm": storm}, limits={"max_queued_turns": 3}, flags=["--role", "api"])
    probe = target.probe("done")
    script = provider.script(probe.call("write"), "Done.")
    turn_ids = post(service.api, *(alert(script.ask) for _ in range(3)))
    assert post(service.api, alert(), expect=503) == []
    service.kill()
    service.flags = ()
    turns = [service.start().api.wait_for(turn_ids[0], "completed")]
    turns += [service.api.wait_for(turn_id, "completed") for turn_id in turn_ids[1:]]
    due = [datetime.fromisoformat(turn["metadata"]["held_until"]) for turn in turns[1:]]
    assert due[1] - due[0] == timedelta(seconds=1.5) and datetime.fromisoformat(turns[2]["finished_at"]) > due[1]
    assert {turn["model"] for turn in turns} == {"small"} and probe.count == 0
    assert "Be brief." in script.requests[0]["messages"][0]["content"]


@given(
    st.integers(1, 4),
    st.integers(0, 6),
    st.lists(st.tuples(st.integers(0, 25), st.integers(1, 8), st.none() | st.integers(0, 9)), max_size=12),
)
def test_no_window_holds_more_than_the_cap_whatever_arrives_or_resolves(max_turns, max_waiting, arrivals):
    storm, window = StormConfig(max_turns=max_turns, per_seconds=10, max_waiting=max_waiting), timedelta(seconds=10)
    now, slots = datetime(2026, 1, 1, tzinfo=UTC), []
    for pause, count, resolved in arrivals:
        now += timedelta(seconds=pause)
        if resolved is not None and (waiting := [slot for slot in slots if slot > now]):
            slots.remove(waiting[resolved % len(waiting)])
        granted = next_slots([slot for slot in slots if slot > now - window], count, now, storm)
        slots = sorted(slots + granted)
        still_waiting = sum(slot > now for slot in slots)
        assert all(slot >= now for slot in granted) and still_waiting <= max_waiting
        assert len(granted) == count or still_waiting == max_waiting
        assert all(late - early >= window for early, late in zip(slots, slots[max_turns:], strict=False))
