"""Chromium, watched: a test fails if a page breaks the CSP, throws, logs an error or loads from another host."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.support.program import needs_program

# Chromium also logs the status of a page that was refused on purpose.
_REFUSED_PAGE = re.compile(r"Failed to load resource: the server responded with a status of 4\d\d")
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    program = needs_program("chromium", "chromium-browser", "google-chrome")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Django takes that loop for async code, and would refuse the tests' queries.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        chromium = playwright.chromium.launch(executable_path=program, args=[_ONLY_LOOPBACK])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser, closing):
    """It asks for `closing` so as to close first: a page may still be loading from the test's own Hub."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, ignore_https_errors=True)
    context.set_default_timeout(15_000)
    page = context.new_page()
    errors, documents = [], set()

    def note(message):
        is_refused_page = _REFUSED_PAGE.match(message.text) and message.location["url"] in documents
        is_foreign_favicon = message.location["url"].endswith("/favicon.ico")
        if message.type == "error" and not is_refused_page and not is_foreign_favicon:
            errors.append(f"{message.text} ({message.location['url']})")

    def watch(request):
        if request.is_navigation_request():
            documents.add(request.url)
        elif urlsplit(request.url).netloc not in {urlsplit(each).netloc for each in documents}:
            errors.append(f"A page loaded {request.url}")

    page.on("request", watch)
    page.on("console", note)
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert errors == []
