"""Real Chromium, found on PATH. Its headless shell takes half the CPU of the whole browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.programs import require_program

DEADLINE_MS = 60_000
# Skips the second for which the page holds back a new button. The listener runs after the page's own guard.
_BEFORE_A_PRESS = """() => {
  const now = performance.now.bind(performance);
  performance.now = () => now() + 1000;
  window.wasIgnored = false;
  addEventListener("click", (event) => (window.wasIgnored = event.defaultPrevented), { capture: true, once: true });
}"""
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
on_a_phone = pytest.mark.parametrize("device", [PHONE], ids=["phone"])
on_both_devices = pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])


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
    """Presses a button as a person does: after a look at it, and again if it moved in that very moment."""
    button = scope.get_by_role("button", name=name, exact=True)
    button.evaluate(_BEFORE_A_PRESS)
    getattr(button, how)()
    if _was_ignored(button.page):
        press(scope, name, how)


def _was_ignored(page):
    try:
        return page.evaluate("window.wasIgnored")
    except Error as error:
        # A press that leaves the page, such as signing out, has been heeded.
        if "Execution context was destroyed" not in error.message:
            raise
        return False


def fits_its_width(page):
    return page.locator(".scroller").evaluate("element => element.scrollWidth <= element.clientWidth")
