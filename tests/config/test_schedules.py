import pytest
from pydantic import ValidationError

from app.config.root import Config

DISKS = {"name": "Disks", "ask": "Is there room?", "every_seconds": 600}


def load(*schedules):
    return Config.model_validate({"models": {"main": {"model": "openai/any"}}, "schedules": schedules}).schedules


@pytest.mark.parametrize(
    ("schedules", "cause"),
    [
        ([DISKS, DISKS], "two schedules are named Disks"),
        ([DISKS | {"every_seconds": 59}], "Disks: every_seconds: runs 59 s apart"),
        ([DISKS | {"model": "other"}], "Disks: model: other is not one of"),
        ([DISKS | {"response_format": {"type": "json_schema"}}], "Disks: response_format: json_schema.schema"),
        ([DISKS | {"tool_choice": {"function": {}}}], "tool_choice"),
        ([DISKS | {"name": "a\nb"}], "must be one line of text"),
        ([DISKS | {"name": "\u00e9"}, DISKS | {"name": "e\u0301"}], "two schedules are named"),
        ([DISKS | {"chek": True}], "chek"),
    ],
)
def test_a_schedule_that_cannot_run_is_refused_with_the_config(schedules, cause):
    with pytest.raises(ValidationError, match=cause):
        load(*schedules)


def test_an_edit_keeps_the_id_and_another_tenant_has_its_own():
    (first, other), (edited,) = load(DISKS, DISKS | {"tenant": "shop"}), load(DISKS | {"owner": "ann"})
    assert first.id == edited.id != other.id
    assert first.digest == load(DISKS | {"every_seconds": "600", "check": False})[0].digest != edited.digest


def test_a_name_may_hold_joined_emoji():
    name = "\U0001f469\u200d\U0001f692 On call"
    assert load(DISKS | {"name": name})[0].name == name
