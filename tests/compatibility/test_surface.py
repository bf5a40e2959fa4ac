"""A program written against the release keeps working: its surface may grow, and nothing else."""

import json

import pytest

from tests.compatibility.deployment import RELEASED
from tests.compatibility.surface import breaks, describe

SURFACE = json.loads((RELEASED / "surface.json").read_text())


@pytest.fixture(scope="module")
def today(service):
    return describe(service.url)


@pytest.mark.parametrize("area", SURFACE)
def test_what_was_released_is_still_offered(today, area):
    found = list(breaks(SURFACE[area], today[area]))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"body title": "optional string"}, None),
        ({"body file": "optional object", "body file name": "required string"}, None),
        ({"body ask": "optional string null"}, None),
        ({"body ask": None}, "body ask is gone"),
        ({"body ask": "required integer"}, "body ask is no longer string"),
        ({"body dry_run": "required boolean"}, "body dry_run is no longer optional"),
        ({"body title": "required string"}, "body title is new and required"),
        ({"header:Team": "required string"}, "header:Team is new and required"),
    ],
)
def test_only_additions_pass(change, found):
    route = "POST /v1/turns"
    released = SURFACE["http_api"][route]
    changed = {path: traits for path, traits in (released | change).items() if traits is not None}
    assert list(breaks({route: released}, {route: changed})) == ([f"{route}: {found}"] if found else [])
