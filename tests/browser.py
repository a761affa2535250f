"""Headless Chromium. A test file takes the fixtures with `from browser import chromium, tab`."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

QUIET = [  # or Chromium calls its makers at each start
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def launched():
    path = shutil.which("chromium")
    assert path, "These tests need chromium on PATH."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=QUIET) as browser:
        yield browser


@contextmanager
def watched(browser, **options):
    """A new tab, with options as for `new_context`. An exception or a console error in it fails the test."""
    errors = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        try:
            yield page
        finally:
            assert not errors, errors


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop for as long as it runs
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def tab(chromium):
    """With the network off. A test of a server uses `watched(chromium)`."""
    with watched(chromium, offline=True) as page:
        yield page
