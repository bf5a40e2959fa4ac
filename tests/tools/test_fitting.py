import pytest

from app.config.policy import Rule
from app.tools.admission import Admission, Refusal
from app.tools.catalogue import Entry
from app.tools.policy import ToolLists
from app.tools.tool import Tool

WINDOW = {"type": "object", "properties": {"from": {"type": "string"}, "0": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "note": {"type": ["string", "null"]},
        "count": {"type": "integer", "maximum": 10},
        "force": {"type": "boolean"},
        "kind": {"type": "string", "enum": ["deployment", "job", "Job"]},
        "ports": {"type": "array", "items": {"type": "integer"}},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "limit": {"anyOf": [{"type": "null"}, {"type": "integer"}]},
        "window": {"anyOf": [{"$ref": "#/$defs/window"}, {"type": "null"}]},
    },
    "required": ["name"],
    "additionalProperties": False,
    "$defs": {"window": WINDOW},
}


async def check(arguments, rules=()):
    admission = Admission({"t": [Entry(Tool("t", "s", "", SCHEMA), None)]}, rules, ToolLists())
    answer = await admission.check("t", {"name": "web"} | arguments)
    return answer.code if isinstance(answer, Refusal) else answer.arguments


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"count": None, "kind": None, "ports": None, "unknown": None}, {}),
        ({"count": "", "kind": "", "force": "null"}, {}),
        ({"note": None, "count": None}, {"note": None}),
        ({"note": "3", "count": "3", "limit": "4"}, {"note": "3", "count": 3, "limit": 4}),
        ({"force": "False"}, {"force": False}),
        ({"kind": "Deployment"}, {"kind": "deployment"}),
        ({"ports": '[80, "443"]'}, {"ports": [80, 443]}),
        ({"window": {"from": None, "0": "1"}}, {"window": {"0": 1}}),
    ],
)
async def test_arguments_whose_meaning_is_certain_are_taken(written, meant):
    assert await check(written) == {"name": "web"} | meant


@pytest.mark.parametrize(
    "written",
    [
        {"name": None},
        {"name": 1.10},
        {"name": True},
        {"count": "11"},
        {"count": "010"},
        {"count": "3 pods"},
        {"count": '3, "force": true'},
        {"force": "yes"},
        {"force": 1},
        {"kind": "JOB"},
        {"ports": "80,443"},
        {"ports": [80, None]},
        {"labels": {"tier": None}},
        {"labels": '{"a": "1", "a": "2"}'},
        {"labels": '{"a": "\\u0000"}'},
        {"unknown": 1},
    ],
)
async def test_what_is_in_doubt_is_refused(written):
    assert await check(written) == "invalid_arguments"


async def test_rules_see_what_would_run():
    rules = [Rule(action="deny", arguments={"kind": "^deployment$"})]
    assert await check({"kind": "DEPLOYMENT"}, rules) == "tool_not_allowed"
