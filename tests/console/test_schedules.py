import json

from playwright.sync_api import expect

from tests.support.browser import PHONE, fits_its_width, press
from tests.support.postgres import sql

REASON = "<b>/var</b> is 97% full"


def test_a_check_is_made_read_edited_and_deleted(new_page, service, api, provider):
    page, ask = new_page(**PHONE), provider.script(json.dumps({"reason": REASON, "status": "fail"})).ask
    page.goto(f"{service.url}/#/schedules")
    press(page, "New schedule")
    page.get_by_label("Name").fill("<i>Disks</i>")
    page.get_by_label("Question").fill(ask)
    page.get_by_label("Unit").select_option("second")
    press(page, "Save")
    expect(page.get_by_role("alert").filter(has_text="min_schedule_seconds")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Question")).to_have_value(ask)
    page.get_by_label("Unit").select_option("day")
    assert fits_its_width(page)
    press(page, "Save")
    card = page.get_by_role("region", name="<i>Disks</i>")
    expect(card).to_contain_text("Every day, as local")

    sql(service.database, "UPDATE schedules SET next_due_at = now() WHERE definition ->> 'ask' = $1", ask)
    expect(card.locator("header .status")).to_have_text("Fails")
    expect(card).to_contain_text(REASON)
    card.get_by_text("Latest runs").click()
    card.locator(".rows a").click()
    expect(page.locator(".answer")).to_have_text(f"Fails{REASON}")
    page.go_back()

    press(card, "Edit")
    card.get_by_role("combobox", name="Runs").select_option("cron")
    card.get_by_label("Cron expression").fill("0 9 1 1 *")
    press(card, "Save")
    expect(card).to_contain_text("0 9 1 1 * in UTC")
    press(card, "Disable")
    expect(card.locator("header .status")).to_have_text("Disabled")
    page.once("dialog", lambda dialog: dialog.accept())
    press(card, "Delete")
    expect(card).to_have_count(0)
    assert ask not in api.get("/v1/schedules").text
