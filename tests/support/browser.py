"""Real Chromium, found on PATH."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

DEADLINE_MS = 60_000


@contextmanager
def running_chromium():
    """Playwright's blocking API holds the thread's event loop, so no async test can run inside this block."""
    program = require_program("chromium")
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser
