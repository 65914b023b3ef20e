"""Chromium, watched: a test fails if a page breaks the CSP, throws, or logs an error."""

import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

# Chromium also logs the status of a page that was refused on purpose.
_REFUSED_PAGE = re.compile(r"Failed to load resource: the server responded with a status of 4\d\d")


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes that loop for async code, and would refuse the tests' queries.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 800}, ignore_https_errors=True)
    context.set_default_timeout(15_000)
    page = context.new_page()
    errors, documents = [], set()

    def note(message):
        is_refused_page = _REFUSED_PAGE.match(message.text) and message.location["url"] in documents
        is_foreign_favicon = message.location["url"].endswith("/favicon.ico")
        if message.type == "error" and not is_refused_page and not is_foreign_favicon:
            errors.append(f"{message.text} ({message.location['url']})")

    page.on("request", lambda request: request.is_navigation_request() and documents.add(request.url))
    page.on("console", note)
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert errors == []
