"""Starts a real Chromium, for the explorer's tests and benchmark."""

import os
import shutil
from contextlib import contextmanager
from importlib.util import find_spec

MISSING = "install Playwright and Chromium, or set FPCORE_TEST_CHROMIUM to the browser's path"


@contextmanager
def chromium():
    """Yield the browser, or None if it or Playwright is not installed."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("FPCORE_TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not path or not find_spec("playwright"):
        yield None
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser
