"""`alerts.group`, on two replicas, and the titles and reports that alerts get."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import cycle
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.config.investigations import StormConfig
from app.intake.alert_titles import telling_labels
from app.intake.alertmanager import Alert
from app.intake.group_reports import group_issue, joining_report
from app.store.alert_slots import next_slots
from tests.intake.test_alerts import alert, is_held, post
from tests.support.postgres import sql

TENANTS = [f"tenant-{number}" for number in range(8)]
RULES = [
    {"name": "disks", "match": {"issue_name": "Disk$"}, "instructions": "Look at the volume."},
    {"name": "db", "match": {"labels": {"pod": "db-"}}, "instructions": "Mind the replica."},
]


@pytest.fixture(scope="module")
def replicas(launch_for_module):
    storm = {"max_turns": 4, "max_group_turns": 2, "per_seconds": 3600, "max_waiting": 2}
    keys = [{"name": "alerts", "key": f"the-key-of-{tenant}", "tenant": tenant} for tenant in TENANTS]
    sections = {"auth": {"keys": keys}, "alerts": {"group": True, "storm": storm}, "runbooks": RULES}
    first = launch_for_module(wait=False, **sections)
    return [launch_for_module(first.database, **sections), first.wait_until_ready()], iter(TENANTS)


@pytest.fixture
def peers(replicas):
    """A client of each replica, for a tenant of the test's own."""
    services, tenants = replicas
    key = f"the-key-of-{next(tenants)}"
    with ExitStack() as stack:
        yield [stack.enter_context(service.as_key(key)) for service in services]


def pod(name, alertname="Down", **members):
    return alert(labels={"alertname": alertname, "pod": name}, **members)


def resolved(*alerts):
    return [{**each, "status": "resolved"} for each in alerts]


def conversation(api, turn_id):
    return api.fetch(f"/v1/conversations/{api.turn(turn_id)['conversation_id']}")


def test_peers_that_race_with_differing_copies_give_each_alert_one_turn(peers):
    alerts = [pod(f"web-{number:02}") for number in range(12)]
    copies = [alerts[:size] for size in (12, 5, 8, 12, 3, 10, 12, 7)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda api, copy: post(api, *copy, groupKey="g"), cycle(peers), copies))
    final = post(peers[0], *alerts, groupKey="g")
    assert all(answer == final[: len(answer)] for answer in answers)
    told = {turn["id"]: str(conversation(peers[0], turn["id"])) for turn in peers[0].fetch("/v1/turns")["items"]}
    assert told.keys() == set(final) and len(told) <= 3
    for each, turn_id in zip(alerts, final, strict=True):
        assert [one for one, text in told.items() if each["labels"]["pod"] in text] == [turn_id]


def test_a_growing_group_starts_few_turns_and_the_model_hears_of_every_alert(replicas, peers, provider):
    script, api = provider.script("Done."), peers[0]
    alerts = [pod(f"web-{number:02}", script.ask) for number in range(15)]
    for size, peer in zip(range(1, 16), cycle(peers)):
        turn_ids = post(peer, *alerts[:size], groupKey="g")
    first, second, held, *joined = turn_ids
    assert [is_held(api, one) for one in (first, second, held)] == [False, False, True] and set(joined) == {held}
    # Another group is not held back by this one.
    api.wait_for(*post(api, pod("other"), groupKey="h"), "completed")
    sql(
        replicas[0][0].database,
        "UPDATE pgqueuer SET execute_after = now() WHERE position($1::bytea IN payload) > 0",
        held.encode(),
    )
    api.wait_for(held, "completed")
    (request,) = (str(each["messages"]) for each in script.requests if "web-02" in str(each["messages"]))
    assert all(each["labels"]["pod"] in request for each in alerts[2:]) and "web-01" not in request


def test_a_held_turn_is_cancelled_only_once_all_its_alerts_have_resolved(peers):
    api, peer = peers
    for group in "abcd":
        post(api, pod(group), groupKey=group)
    one, other = pod("one"), pod("other")
    held, _ = post(api, one, other, groupKey="g")
    post(api, pod("last"), groupKey="h")
    assert post(api, pod("late"), groupKey="i", expect=503) == []
    for notification in ([*resolved(one), other], [one, *resolved(other)]):
        assert post(peer, *notification, groupKey="g") == [held] and api.turn(held)["status"] == "queued"
    assert post(peer, *resolved(one), groupKey="g") == [] and api.turn(held)["status"] == "cancelled"
    # It was never investigated, so the very same episodes get a new turn, in the place that became free.
    again, _ = post(api, one, other, groupKey="g")
    assert api.turn(again)["status"] == "queued"


def test_rules_see_each_alert_and_one_with_another_rule_does_not_join(peers):
    api, _ = peers
    alerts = [pod("web-1", "Disk"), pod("db-1"), pod("web-2"), pod("web-3"), pod("web-4"), pod("db-2")]
    for size in range(2, 7):
        turn_ids = post(api, *alerts[:size], groupKey="g")
    assert [api.turn(one)["runbooks"] for one in dict.fromkeys(turn_ids)] == [["disks", "db"], [], [], ["db"]]
    assert turn_ids[3] == turn_ids[4] != turn_ids[5]


def test_an_episode_keeps_its_turn_with_or_without_a_group_until_that_is_deleted(peers):
    api, peer = peers
    alone, grouped = pod("alone"), pod("grouped")
    (own,) = post(api, alone, groupKey=None)
    _, shared = post(api, alone, grouped, groupKey="g")
    assert own != shared and post(peer, alone, grouped) == post(peer, alone, grouped, groupKey=7) == [own, shared]
    api.delete(f"/v1/conversations/{api.wait_for(shared, 'completed')['conversation_id']}").raise_for_status()
    assert post(peer, grouped, groupKey="g") not in ([shared], [own], [])


def test_titles_tell_alerts_of_one_name_apart_and_rules_still_see_the_name(peers):
    api, _ = peers
    long = [pod("p" * 80 + end, "N" * 300) for end in "ab"]
    turn_ids = post(api, pod("web-1", "Disk"), pod("web-2", "Disk"), *long)
    titles = [conversation(api, one)["title"] for one in turn_ids]
    assert titles[:2] == ["Investigate: Disk (pod=web-1)", "Investigate: Disk (pod=web-2)"] and len(set(titles)) == 4
    assert api.turn(turn_ids[0])["runbooks"] == ["disks"]


@settings(max_examples=30)
@given(st.dictionaries(st.text(max_size=12), st.text(max_size=70), max_size=8))
def test_a_titles_labels_are_one_short_line(labels):
    shown = telling_labels(labels, "f")
    assert len(shown) <= 60 and len(shown.splitlines()) <= 1


def test_a_huge_group_is_reported_in_bounded_space_with_its_odd_alert_and_what_is_left_out():
    flood = [pod(f"web-{number}", annotations={"summary": uuid4().hex * 50}) for number in range(3_000)]
    alerts = [Alert.model_validate(each) for each in (*flood, pod("db-0", "Disk"))]
    issue = group_issue("id", alerts, taken_earlier=0, truncated=5)
    unlisted = len(alerts) - issue.description.count("firing_since")
    assert len(issue.description) < 25_000 and f"{unlisted} more are not listed" in issue.description
    assert (issue.title, issue.detail, issue.context) == ("Down and 1 more", "3001 alerts", {"alerts_not_sent": 5})
    assert '{"labels": {"alertname": "Disk", "pod": "db-0"}' in issue.description
    assert len(joining_report(alerts, 0)) < 5_000 and len(joining_report(alerts, 100)) < 1_000


@given(
    st.integers(1, 4), st.integers(1, 3), st.lists(st.tuples(st.integers(0, 12), st.sampled_from("ab")), max_size=20)
)
def test_no_window_holds_more_than_either_cap(max_turns, max_group_turns, arrivals):
    storm = StormConfig(max_turns=max_turns, max_group_turns=max_group_turns, per_seconds=10)
    now, window, groups = datetime(2026, 1, 1, tzinfo=UTC), timedelta(seconds=10), {"a": [], "b": []}
    for pause, group in arrivals:
        now += timedelta(seconds=pause)
        groups[group] += next_slots(groups["a"] + groups["b"], 1, now, storm, groups[group])
    for slots, most in ((groups["a"] + groups["b"], max_turns), *((each, max_group_turns) for each in groups.values())):
        assert all(late - early >= window for early, late in zip(sorted(slots), sorted(slots)[most:], strict=False))
