import pytest

from app.config.investigations import RunbookRule
from app.investigations.runbook_rules import Facts, matching_rules

FACTS = Facts("c4f3", "KubePodCrashLooping", "prometheus", {"team": "shop", "port": 80})


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ({}, True),
        ({"issue_name": "KubePod"}, True),
        ({"issue_name": "Crash"}, False),
        ({"issue_name": ".*Crash", "source": "prometheus$", "issue_id": "c4"}, True),
        ({"issue_name": "KubePod", "source": "jira"}, False),
        ({"labels": {"team": "shop|bank", "port": "80$"}}, True),
        ({"labels": {"absent": ".+"}}, False),
        ({"labels": {"absent": "$"}}, True),
    ],
)
async def test_every_given_pattern_must_match_from_the_start(match, matches):
    found = await matching_rules([RunbookRule(match=match, instructions="Do")], FACTS)
    assert found == ([("rule-1", "Do")] if matches else [])


async def test_a_pattern_that_runs_away_costs_only_its_own_rule(caplog):
    slow = RunbookRule(name="slow", match={"issue_name": "(a|aa|a{1,3})+$"}, instructions="Never")
    quick = RunbookRule(match={"issue_name": "a"}, instructions="Do")
    assert await matching_rules([slow, quick], FACTS._replace(name="a" * 200 + "!")) == [("rule-2", "Do")]
    assert "rule slow was skipped" in caplog.text


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("./runbooks", "under `skills`"), ({"match": {"source": "("}, "instructions": "Do"}, "not a regular expression")],
)
def test_a_bad_rule_is_refused(rule, cause):
    with pytest.raises(ValueError, match=cause):
        RunbookRule.model_validate(rule)
