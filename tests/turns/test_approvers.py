"""Who may approve a call, how many must, and what an edit does to that."""

import pytest

from tests.support.api import verdicts

GROUPS = {"asker": [], "first": ["dba"], "second": ["dba"], "third": ["dba"], "guard": ["security"]}
KEYS = [{"name": name, "key": name * 8, "roles": ["ask", "approve"], "groups": own} for name, own in GROUPS.items()]


def rule(note, **approvers):
    return {"action": "ask", "tools": ["write"], "arguments": {"note": note}, "approvers": approvers}


RULES = [rule("database", count=2, groups=["dba"]), rule("secret", groups=["security"])]


class Team:
    def __init__(self, service, provider, target):
        self.service, self.provider, self.probe = service, provider, target.probe()

    def arguments(self, note):
        return {"key": self.probe.key, "note": note}

    def ask(self, note=""):
        with self.service.as_key("asker" * 8) as api:
            self.pause = api.pause(self.provider.script(self.probe.call("write", note=note)).ask)
        return self.pause["pending_approvals"][0]

    def decide(self, name, approved=True, note=None, **members):
        """A refusal's code, the names of those whose approvals stand while it waits, or else the turn's status."""
        edit = {} if note is None else {"arguments": self.arguments(note)}
        with self.service.as_key(name * 8) as api:
            decisions = verdicts(self.pause, approved, **edit, **members)
            reply = api.post_decision(self.pause, tool_decisions=decisions).json()
            (self.attempt,) = api.attempts(self.pause["turn_id"])
        if reply.get("pending_approvals"):
            return [approval["by"] for approval in reply["pending_approvals"][0]["approvals"]]
        return reply.get("code") or reply["status"]

    @property
    def written(self):
        return [request.arguments["note"] for request in self.probe.requests]


@pytest.fixture(scope="module")
def trusting(launch_for_module):
    return launch_for_module(auth={"keys": KEYS}, policy={"rules": RULES})


@pytest.fixture(scope="module")
def strict(launch_for_module):
    return launch_for_module(auth={"keys": KEYS}, policy={"rules": RULES}, approvals={"allow_self_approval": False})


def test_two_members_must_approve_and_each_counts_once(trusting, provider, target):
    team = Team(trusting, provider, target)
    pending = team.ask("database")
    assert (pending["approvals"], pending["approvals_needed"], pending["approver_groups"]) == ([], 2, ["dba"])
    assert team.decide("asker") == team.decide("guard", approved=False) == "forbidden"
    assert team.decide("first", feedback="Mind the replica.") == team.decide("first") == ["first"]
    assert not team.written
    assert team.decide("second") == team.decide("first") == "completed"
    assert team.written == ["database"]
    assert [set(approval) for approval in team.attempt["approvals"]] == [{"by", "at"}] * 2
    assert (team.attempt["decided_by"], team.attempt["feedback"]) == ("second", "Mind the replica.")


def test_one_denial_is_final(trusting, provider, target):
    team = Team(trusting, provider, target)
    team.ask("database")
    assert team.decide("first") == ["first"]
    assert team.decide("second", approved=False) == "completed"
    assert team.decide("third") == "already_decided"
    assert not team.written


def test_every_rule_that_matches_must_be_met(trusting, provider, target):
    team = Team(trusting, provider, target)
    team.ask("secret database")
    team.decide("first")
    assert team.decide("second") == ["first", "second"]
    assert team.decide("guard") == "completed"


def test_an_edit_clears_approvals_and_one_that_crosses_it_does_not_count(trusting, provider, target):
    team = Team(trusting, provider, target)
    team.ask("database")
    team.decide("first")
    assert team.decide("second", note="database, gently") == ["second"]
    assert team.decide("third") == "not_as_shown"
    assert team.decide("first", note="database, gently") == "completed"
    assert (team.written, team.attempt["edited_by"]) == (["database, gently"], "second")


def test_an_edit_cannot_reach_past_a_rule(trusting, provider, target):
    team = Team(trusting, provider, target)
    team.ask("harmless")
    assert team.decide("guard", note="database") == "forbidden"
    assert team.decide("first", note="database") == ["first"]
    assert not team.written


@pytest.mark.parametrize("second_person", ["asker", "second"])
def test_without_self_approval_an_edit_waits_for_someone_else(strict, provider, target, second_person):
    team = Team(strict, provider, target)
    team.ask()
    assert team.decide("asker") == team.decide("asker", note="mine") == "forbidden"
    assert team.decide("first", note="edited") == team.decide("first", note="edited") == []
    assert not team.written
    assert team.decide(second_person, note="edited") == "completed"
    assert team.written == ["edited"]


def test_a_requester_who_edits_in_turn_cannot_approve_that(strict, provider, target):
    team = Team(strict, provider, target)
    team.ask()
    team.decide("first", note="edited")
    assert team.decide("asker", note="mine") == team.decide("asker", note="mine") == []
    assert not team.written


def test_a_rule_that_arrives_after_the_approval_asks_again(launch, provider, target):
    service, held, probe = launch(auth={"keys": KEYS}), target.probe(hold=True), target.probe()
    with service.as_key("first" * 8) as first, service.as_key("second" * 8) as second:
        pause = first.pause(provider.script([held.call("write"), probe.call("write", note="database")]).ask)
        first.post_decision(pause, background=True)
        held.wait_until_called()
        service.reload(policy={"rules": RULES})
        held.release()

        again = first.wait_for(pause["turn_id"], "paused")
        assert (again["pending_approvals"][0]["approvals_needed"], probe.count) == (2, 0)
        second.decide(again).last("ai_answer_end")
    assert probe.count == 1
