import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.config.policy import Rule
from app.tools.admission import Admission, Refusal
from app.tools.catalogue import Entry
from app.tools.policy import ToolLists, matching_rules, named_by
from app.tools.tool import Preview, Tool

SCALE = Tool("scale", "cluster", "", {"type": "object"}, tags=("production",), aliases=("apps.scale",))
SLOW_PATTERN, SLOW_TEXT = r"^(a|aa)+\1b$", "a" * 5_000


class Previewing:
    def __init__(self, error=None):
        self.error = error

    async def preview(self, tool, arguments):
        if self.error:
            raise self.error
        return Preview("scale it", tool.effect)


async def outcome(rules, arguments, toolset=None, tool=SCALE, **options):
    admission = Admission({tool.name: [Entry(tool, toolset or Previewing())]}, rules, ToolLists(), **options)
    answer = await admission.check(tool.name, arguments)
    return answer.code if isinstance(answer, Refusal) else admission.verdict(answer, remembered_by=None).action


@given(st.lists(st.sampled_from(["deny", "ask", "allow"])), st.booleans())
async def test_deny_beats_ask_beats_allow_in_any_order(actions, preapproved):
    found = await outcome([Rule(action=action) for action in actions], {}, preapproved=["*"] * preapproved)
    unasked = "ask" not in actions and (preapproved or "allow" in actions)
    assert found == ("tool_not_allowed" if "deny" in actions else "run" if unasked else "ask")


@pytest.mark.parametrize(
    ("matchers", "arguments", "matches"),
    [
        ({"tags": ["staging", "production"], "effect": "write"}, {}, True),
        ({"tags": ["production"], "effect": "read"}, {}, False),
        ({"arguments": {"name": "^db-"}}, {}, False),
        ({"arguments": {"name": "^db-"}}, {"name": ["web", "db-1"]}, True),
        ({"arguments": {"replicas": "^0$"}}, {"replicas": 0.0}, True),
        ({"arguments": {"force": "true"}}, {"force": True}, True),
        ({"arguments": {"labels": '"tier"'}}, {"labels": {"tier": 1}}, True),
    ],
)
async def test_a_deny_rule_matches_when_all_of_its_matchers_do(matchers, arguments, matches):
    assert bool(await matching_rules([Rule(action="deny", **matchers)], SCALE, "write", arguments)) == matches


@pytest.mark.parametrize(("names", "action"), [(["web-1", "web-2"], "run"), (["web-1", "db-1"], "ask"), ([], "ask")])
async def test_an_allow_rule_needs_every_item_to_match(names, action):
    assert await outcome([Rule(action="allow", arguments={"name": "^web-"})], {"name": names}) == action


@pytest.mark.parametrize(("glob", "matches"), [("sc*", True), ("cluster/*", True), ("apps.*", True), ("cl*", False)])
def test_a_glob_names_a_toolset_only_with_a_slash(glob, matches):
    assert named_by(SCALE, [glob]) == matches


@pytest.mark.parametrize(("action", "expected"), [("deny", "tool_not_allowed"), ("ask", "ask"), ("allow", "ask")])
async def test_a_rule_that_cannot_be_evaluated_fails_closed(action, expected):
    rules = [Rule(action=action, arguments={"name": SLOW_PATTERN})]
    assert await outcome(rules, {"name": SLOW_TEXT + "cb"}, preapproved=["*"]) == expected


async def test_a_preview_that_raises_asks():
    assert await outcome([], {}, Previewing(RuntimeError()), preapproved=["*"]) == "ask"


async def test_a_schema_that_cannot_be_checked_refuses():
    assert await outcome([], {}, tool=Tool("t", "s", "", {"$ref": "#/missing"})) == "invalid_arguments"


async def test_at_most_thirty_names_are_listed_and_the_nearest_is_among_them():
    tools = [Tool(f"tool_{number}", "s", "", {}) for number in range(60)] + [SCALE]
    refusal = await Admission({tool.name: [Entry(tool, Previewing())] for tool in tools}, [], ToolLists()).check(
        "scal", {}
    )
    assert "scale" in refusal.message and refusal.message.count("tool_") == 29


async def test_a_rule_sees_an_argument_that_was_left_to_its_default():
    tool = Tool("t", "s", "", {"type": "object", "properties": {"namespace": {"default": "production"}}})
    rules = [Rule(action="deny", arguments={"namespace": "^prod"})]
    assert await outcome(rules, {}, tool=tool) == "tool_not_allowed"
    assert await outcome(rules, {"namespace": "staging"}, tool=tool) == "ask"
