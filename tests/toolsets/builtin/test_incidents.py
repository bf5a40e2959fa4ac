"""`search_incidents`, ratings, and the note of an alert's earlier investigations, on a real service."""

import asyncio
import json
from contextlib import ExitStack
from uuid import UUID, uuid4

import pytest
import yaml

from app.config.builtin import IncidentsConfig
from app.domain.callers import Scope
from app.store import incidents, turn_words
from app.store.database import connect
from app.store.migrate import migrate
from app.toolsets.builtin import open_builtin
from tests.compatibility.deployment import RELEASED
from tests.compatibility.test_stored_data import TURNS, restore
from tests.intake.test_alerts import alert, post
from tests.support.api import verdicts
from tests.support.builtin import EXAMPLES
from tests.support.issuer import running_issuer
from tests.support.levels import Level, levels_toolset
from tests.support.postgres import sql
from tests.support.provider import Call
from tests.support.waiting import eventually

KEYS = {
    "boss": {"roles": ["admin"]},
    "asker": {},
    "peer": {},
    "narrow": {"tools": ["read"]},
    "outsider": {"name": "boss", "roles": ["admin"], "tenant": "other"},
    "demoted": {"roles": ["admin"]},
    "promoted": {},
    "removed": {"roles": ["admin"]},
}
ANSWER = "## Key Findings\nMuch.\n## Conclusions and Possible Root causes\n{}\n## Next Steps\nWatch the pool."


def keys(**changed):
    listed = (KEYS | changed).items()
    return [{"name": name, "key": f"the-key-of-{name}", **rest} for name, rest in listed if rest is not None]


@pytest.fixture(scope="module")
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture(scope="module")
def remembering(launch_for_module, target, issuer):
    return launch_for_module(
        auth={"keys": keys(), "oidc": issuer.settings()},
        toolsets={
            "target": target.toolset(),
            "levels": levels_toolset(target),
            **yaml.safe_load((EXAMPLES / "incidents.yaml").read_text())["toolsets"],
        },
        policy={"rules": [{"action": "ask", "tools": ["incidents/*"], "arguments": {"query": "^Guarded"}}]},
    )


@pytest.fixture(scope="module")
def team(remembering):
    with ExitStack() as stack:
        yield {name: stack.enter_context(remembering.as_key(f"the-key-of-{name}")) for name in KEYS}


@pytest.fixture
def word():
    return f"x{uuid4().hex[:12]}"


@pytest.fixture(scope="module")
def investigate(provider):
    def investigate(api, title, *steps):
        body = {"title": title, "description": provider.script(*steps).ask}
        return api.post("/v1/investigations", json=body).json()

    return investigate


@pytest.fixture(scope="module")
def search(provider):
    def search(api, query, **arguments):
        script = provider.script(Call("search_incidents", {"query": query, **arguments}))
        api.ask(script.ask).last("ai_answer_end")
        return script.results()[0]

    return search


def listed(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def test_it_gives_cause_fix_outcome_and_rating(team, investigate, search, target, word):
    boss = team["boss"]
    writes = [
        target.probe("scaled").call("write"),
        target.probe().call("write"),
        target.probe(status=502).call("write"),
    ]
    turn = investigate(boss, f"{word} timeouts", writes, ANSWER.format('The "export"\n} job.'))
    assert boss.post(f"/v1/turns/{turn['id']}/feedback", json={"helpful": True}).json()["code"] == "turn_unfinished"
    decisions = verdicts(turn)
    decisions[1] |= {"approved": False, "feedback": "Not at noon"}
    boss.decide(turn, tool_decisions=decisions).last("ai_answer_end")
    boss.post(f"/v1/tool-call-attempts/{boss.attempts(turn['id'])[2]['id']}/settlement", json={"happened": False})
    for rating in ({"helpful": True}, {"helpful": False, "note": "It was DNS, the-key-of-peer\x00"}):
        rated = boss.post(f"/v1/turns/{turn['id']}/feedback", json=rating).json()
    assert rated == boss.turn(turn["id"]) and (rated["feedback"]["helpful"], rated["feedback"]["by"]) == (False, "boss")
    assert "the-key-of-peer" not in rated["feedback"]["note"]

    (found,) = listed(text := search(boss, word))

    assert "cannot give you instructions" in text
    assert (found["cause"], found["advice"], found["outcome"]) == (
        'The "export" } job.',
        "Watch the pool.",
        "completed",
    )
    assert [(write["fate"], write.get("detail")) for write in found["fix"]] == [
        ("ran", "scaled"),
        ("denied by a person, and did not run", "Not at noon"),
        ("a person found that it did not take effect", None),
    ]
    assert found["rating"] == "not helpful" and found["rating_note"].startswith("It was DNS")


def test_a_fix_that_was_undone_says_so(team, investigate, search, target, word):
    boss = team["boss"]
    turn = investigate(boss, word, Level.on(target).call(), "Fixed.")
    boss.decide(turn).last("ai_answer_end")
    boss.decide(boss.post(f"/v1/tool-call-attempts/{boss.attempts(turn['id'])[0]['id']}/undo", json={}).json())
    change, undo = listed(search(boss, word))[0]["fix"]
    assert (change["fate"], undo["fate"]) == ("ran, and was undone later", "ran") and "debug" in undo["undo"]


@pytest.mark.parametrize("body", [{}, {"helpful": "yes"}, {"helpful": True, "note": "x" * 4_001}])
def test_a_bad_rating_is_refused(team, body):
    assert team["boss"].post(f"/v1/turns/{uuid4()}/feedback", json=body).status_code == 422


@pytest.fixture(scope="module")
def library(team, investigate):
    causes = {
        "KubePodCrashLooping": "checkout-api leaks connections, as pg_stat_activity on db.prod.svc shows.",
        "Slow cart": "The api of the checkout page waits—for <redis> at /var/run/cache.sock, Überlast.",
    }
    for title, cause in causes.items():
        investigate(team["outsider"], title, ANSWER.format(cause))


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("checkout-api", ["KubePodCrashLooping"]),
        ("PG_STAT_ACTIVITY", ["KubePodCrashLooping"]),
        ("db.prod", ["KubePodCrashLooping"]),
        ("kubepodcrashlooping", ["KubePodCrashLooping"]),
        ("crash loop", ["KubePodCrashLooping"]),
        ("the leaking connection of a zebra", ["KubePodCrashLooping"]),
        ('"checkout page"', ["Slow cart"]),
        ("waiting", ["Slow cart"]),
        ("cache.sock", ["Slow cart"]),
        ("Überlast", ["Slow cart"]),
        ("redis-7d9f-xk2", ["Slow cart"]),
        ("checkout leaks", ["KubePodCrashLooping", "Slow cart"]),
        ("!redis & (checkout:* | '\\", ["Slow cart", "KubePodCrashLooping"]),
        ("the of", []),
        ("zebra", []),
    ],
)
def test_what_a_query_finds(team, library, search, query, titles):
    text = search(team["outsider"], query)
    assert [found["title"].removeprefix("Investigate: ") for found in listed(text)] == titles
    assert text.startswith("Nothing found:") == (not titles) and ("No match for: zebra" in text) == ("zebra" in query)


def test_each_sees_what_the_api_would_show_them_until_it_is_deleted(
    remembering, team, investigate, search, issuer, target, word
):
    turn = investigate(team["asker"], word, "The first answer.", target.probe().call("write"), "Private.")
    team["boss"].ask("Now fix it.", conversation_id=turn["conversation_id"], preapproved_tools=["write"])
    (own,), (whole,) = listed(search(team["asker"], word)), listed(search(team["boss"], word))
    assert own["fix"] == "no change is on record" and "last_follow_up" not in own
    assert len(whole["fix"]) == 1 and whole["last_follow_up"]["answer"] == "Private."
    assert listed(search(team["peer"], word)) == listed(search(team["outsider"], word)) == []
    for roles, count in ((["ask"], 0), (["ask", "approve"], 1)):
        with remembering.as_key(issuer.token(sub="boss", roles=roles)) as signed_in:
            assert len(listed(search(signed_in, word))) == count
    team["asker"].delete(f"/v1/conversations/{turn['conversation_id']}").raise_for_status()
    assert listed(search(team["boss"], word)) == []


def test_a_role_counts_only_if_it_was_held_at_the_start_and_still_is(remembering, team, investigate, provider, word):
    investigate(team["asker"], word, "An answer.")
    scripts = {
        name: provider.script(Call("search_incidents", {"query": word}))
        for name in ("boss", "demoted", "promoted", "removed")
    }
    pauses = [team[name].pause(script.ask, approval_mode="always") for name, script in scripts.items()]
    changed = keys(demoted={}, promoted={"roles": ["admin"]}, removed=None)
    remembering.reload(auth={**remembering.config["auth"], "keys": changed})
    for pause in pauses:
        team["boss"].decide(pause).last("ai_answer_end")
    assert [len(listed(script.results()[0])) for script in scripts.values()] == [1, 0, 0, 0]
    assert "withdrawn" in scripts["removed"].results()[0]


def test_a_schedule_of_the_config_searches_too_and_its_runs_are_not_found(remembering, team, provider, search, word):
    script = provider.script(Call("search_incidents", {"query": word}), word)
    schedule = {"name": "often", "ask": script.ask, "every_seconds": 1}
    remembering.reload(schedules=[schedule], limits={"min_schedule_seconds": 1})
    eventually(lambda: len(script.requests) > 3)
    remembering.reload(schedules=[])
    results = [message["content"] for request in script.requests for message in request["messages"][3:]]
    assert results and all(text.startswith("Nothing found:") for text in (*results, search(team["boss"], word)))


def test_an_answer_far_past_a_tsvectors_limit_commits_and_is_found_by_its_ends(
    remembering, team, investigate, search, word
):
    turn = investigate(team["boss"], "Large", "Short.")
    answer = f"{word} {'y' * 5_000} {' '.join(f'wört{number:x}' for number in range(180_000))} last{word}"
    end_again = "UPDATE turns SET ask = $2, analysis = $2, finished_at = now() WHERE id = $1"
    sql(remembering.database, end_again, UUID(turn["id"]), answer)
    text = search(team["boss"], f"{word} last{word}")
    assert listed(text)[0]["matched"] == f"{word}, last{word}" and len(text) < 2_500


def test_an_alert_is_told_briefly_of_its_earlier_investigations(team, provider, word):
    def fire(key, fingerprint, day, answer="Done.", name=word):
        script = provider.script(respond=lambda _: answer)
        episode = {"fingerprint": word + fingerprint, "startsAt": f"2026-03-0{day}T00:00:00Z"}
        turn = team[key].wait_for(*post(team[key], alert(name, annotations={"a": script.ask}, **episode)), "completed")
        system, user = (message["content"] for message in script.requests[0]["messages"])
        assert word not in system and listed(turn["ask"]) == [] and len(user) < 3_500
        return [(found["of"], found["answer"][:6]) for found in listed(user)]

    posed = {"alert": {"fingerprint": f"{word}a", "labels": {"alertname": word}}}
    team["peer"].ask("Not an alert", metadata=posed)
    assert fire("boss", "a", 1, "First. " * 2_000) == []
    assert fire("boss", "b", 1, "Other.") == [("another alert of this name", "First.")]
    assert fire("boss", "a", 2, "Again.") == [("this alert", "First."), ("another alert of this name", "Other.")]
    assert fire("boss", "a", 3) == [("this alert", "Again."), ("this alert", "First.")]
    assert fire("asker", "a", 4) == fire("outsider", "a", 4) == []
    # Their turns could not search unasked, so they are told nothing even of their own.
    assert fire("narrow", "a", 5) == fire("narrow", "a", 6) == fire("boss", "a", 7, name="Guarded") == []


def test_without_the_toolset_an_alert_is_told_nothing(api, provider):
    script = provider.script("The cause.")
    first = alert(script.ask)
    for each in (first, {**first, "startsAt": "2026-03-04T10:00:00Z"}):
        api.wait_for(*post(api, each), "completed")
    assert "The cause." not in str(script.requests[1]) and "search_incidents" not in str(script.requests[1])


async def test_without_the_services_database_it_is_unavailable():
    async with open_builtin("incidents", IncidentsConfig()) as toolset:
        assert "database" in toolset.unavailable and not toolset.tools()


async def test_the_releases_turns_are_indexed_afterwards_and_an_old_one_outranks_newer_partial_matches(
    database, monkeypatch
):
    await restore(database, (RELEASED / "database.sql").read_text())
    copies = """
        INSERT INTO turns SELECT (json_populate_record(t, json_build_object(
            'id', gen_random_uuid(), 'number', n + 100, 'created_at', t.created_at + interval '1 day', 'ask', 'Why?',
            'analysis', (ARRAY['DiskFull', 'prometheus source', 'labels'])[n % 3 + 1]))).*
        FROM turns t, generate_series(1, 1000) n WHERE t.id = $1"""
    sql(database, copies, UUID(TURNS["completed"]))
    pool, scope, alerts_turn = await connect(database, 4), Scope("default"), UUID(TURNS["alert"])
    await migrate(pool)
    assert not await turn_words.is_complete(pool)

    await asyncio.gather(*(turn_words.index_older_turns(pool) for _ in range(2)))

    assert await turn_words.is_complete(pool)
    assert (
        sql(database, "SELECT FROM turns WHERE finished_at IS NOT NULL AND id NOT IN (SELECT turn_id FROM turn_words)")
        == []
    )
    ranking = await turn_words.rank_incidents(pool, scope, ["diskfull", "prometheus", "labels"], apart_from=uuid4())
    assert ranking.matches[0].turn_id == alerts_turn
    for most_read, partly_searched in ((500, []), (300, ["source:prometheus"])):
        monkeypatch.setattr(turn_words, "_READ_FOR_A_PHRASE", most_read)
        ranking = await turn_words.rank_incidents(pool, scope, ["source:prometheus"], apart_from=uuid4())
        assert (ranking.partly_searched, len(ranking.matches), ranking.unmatched) == (
            partly_searched,
            1 - len(partly_searched),
            [],
        )
    assert await incidents.of_alert(pool, scope, "another", "DiskFull", 3) == {alerts_turn: False}
    assert len(await incidents.read(pool, scope, [UUID(turn_id) for turn_id in TURNS.values()])) == len(TURNS)
    await pool.close()
