"""Real Chromium, found on PATH. Its headless shell takes half the CPU of the whole browser."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

DEADLINE_MS = 60_000
# This runs after the page's own guard. The notice would not do, as a press that a test fakes shows it too.
_NOTE_THE_NEXT_PRESS = """() => {
  window.wasIgnored = false;
  addEventListener("click", (event) => (window.wasIgnored = event.defaultPrevented), { capture: true, once: true });
}"""
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}


@contextmanager
def running_chromium():
    """Playwright's blocking API holds the thread's event loop, so no async test can run inside this block."""
    program = require_program("chromium-headless-shell")
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


def sign_in(page, key):
    page.get_by_label("API key or token").fill(key)
    page.keyboard.press("Enter")


def press(scope, name, how="click"):
    """Presses a button as a person does: again, if the page says that it moved in that very moment."""
    button = scope.get_by_role("button", name=name, exact=True)
    notice = button.page.locator("#ignored")
    expect(notice).to_be_hidden()
    button.page.evaluate(_NOTE_THE_NEXT_PRESS)
    getattr(button, how)()
    if button.page.evaluate("window.wasIgnored"):
        press(scope, name, how)


def fits_its_width(page):
    return page.locator(".scroller").evaluate("element => element.scrollWidth <= element.clientWidth")
