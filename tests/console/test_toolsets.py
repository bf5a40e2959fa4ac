"""The page of stored toolsets in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, fits_its_width, press, sign_in
from tests.support.oauth_mcp import running_oauth_mcp
from tests.support.team import key_of, team_config

TOKEN = "made-up-52e8a1c7f0"


@pytest.fixture(scope="module")
def guarded():
    with running_oauth_mcp() as running:
        yield running


@pytest.fixture(scope="module")
def service(launch_for_module, target, guarded):
    hosts = [url.removeprefix("http://") for url in (target.url, guarded.issuer)]
    return launch_for_module(**team_config(target), secret_keys=["0f" * 32], stored_toolsets={"allowed_hosts": hosts})


def add(page, service, name, definition):
    page.goto(f"{service.url}/#/tools")
    sign_in(page, key_of("ana"))
    page.get_by_role("link", name="Your toolsets").click()
    press(page, "Add a toolset")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Definition").fill(json.dumps(definition))
    return page.get_by_role("region", name=name)


def test_a_toolset_is_added_edited_used_and_deleted(new_page, service, provider, target):
    page, probe = new_page(**PHONE), target.probe()
    http = {"method": "POST", "url": f"{target.url}/close", "headers": {"X-Token": "{{ credentials.token }}"}}
    tool = {"name": "close", "parameters": {"key": {}}, "http": http}
    card = add(page, service, "desk", {"description": "<b>Tickets</b>", "tools": [tool]})
    press(page, "Save")
    expect(page.get_by_text("token is used, but has no value")).to_be_visible()
    page.get_by_label("Credential: token").fill(TOKEN)
    press(page, "Save")
    expect(card).to_contain_text("<b>Tickets</b>")

    press(card, "Edit")
    expect(page.get_by_label("Credential: token")).to_have_value("")
    page.get_by_label("Share it").check()
    assert fits_its_width(page)
    press(page, "Save")
    expect(card).to_contain_text("Shared")
    card.get_by_text("1 tool").click()
    expect(card).to_contain_text("desk__close")
    assert TOKEN not in page.content() + page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    with service.as_key(key_of("bo")) as bo:
        pause = bo.pause(provider.script(probe.call("desk__close")).ask)
        page.goto(f"{service.url}/#/turns/{pause['turn_id']}")
        expect(page.locator(".approval")).to_contain_text("ana, who stored this tool")
        bo.decide(pause)
    assert probe.requests[0].headers["X-Token"] == TOKEN

    page.goto(f"{service.url}/#/toolsets")
    press(card, "Delete")
    press(card, "Delete desk")
    expect(card).to_have_count(0)


def test_a_person_signs_in_to_an_mcp_server(page, service, guarded):
    card = add(page, service, "guarded", {"config": {"url": guarded.url, "oauth": {}}})
    press(page, "Save")
    expect(card).to_contain_text("yet to sign in")
    press(card, "Sign in")
    expect(card).to_contain_text("2 tools")
    assert page.url == f"{service.url}/#/toolsets" and guarded.access
