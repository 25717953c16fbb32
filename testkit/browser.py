"""The system's Chromium, headless, driven by Playwright."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from testkit.binaries import chromium
from testkit.process import HOST


@contextmanager
def headless_browser() -> Iterator[Browser]:
    """Names under .test lead to this machine, and no other name leads anywhere."""
    rules = f"--host-resolver-rules=MAP *.test {HOST}, MAP * ~NOTFOUND, EXCLUDE {HOST}"
    path = chromium()
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=[rules, "--no-proxy-server", "--disable-gpu"]) as browser,
    ):
        yield browser
