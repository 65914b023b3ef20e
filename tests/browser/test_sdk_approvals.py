"""A person on a phone decides the calls of the official SDK's client."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.browser.steps import press, sees, sign_in
from tests.support.hub import REPO
from tests.support.rules import annotated_tools, rule

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 667}
# The Gateway's path, whether the Session has tool search, and the call that pushes a branch.
WAYS = {
    "own": ("linear", False, lambda branch: ("push", {"branch": branch})),
    "one": ("", False, lambda branch: ("linear__push", {"branch": branch})),
    "search": ("", True, lambda branch: ("call_tool", {"name": "linear__push", "arguments": {"branch": branch}})),
}


async def call(url, token, name, arguments):
    """What the client was answered, and the messages of its progress."""
    progress = []

    async def note(_done, _total, message):
        progress.append(message)

    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        try:
            return (await client.call_tool(name, arguments, progress_callback=note)).content[0].text, progress
        except MCPError as error:
            return error.message, progress


def test_one_call_is_approved_and_another_denied_at_each_way_in(hub, server, page):
    server.tools = annotated_tools()
    hub.set_up(server, rules=[rule("ask", "push")])
    page.set_viewport_size(PHONE)
    sign_in(page, ada := hub.person("ada"))
    # Playwright has this thread's event loop.
    with ThreadPoolExecutor(1) as pool:

        def held(url, token, name, arguments):
            """Opens the list first, so the call must come to it by itself. Ends on the call's page."""
            page.goto(f"{hub.url}/approvals/")
            sees(page, "No call waits")
            answer = pool.submit(asyncio.run, call(url, token, name, arguments))
            press(page, "push at linear")
            return answer

        for way, (path, search, pushing) in WAYS.items():
            url, token = f"{hub.url}/gateway/{path}", ada.start_session(repo=REPO, search=search).token

            answer = held(url, token, *pushing(f"wanted-{way}"))
            sees(page, f"wanted-{way}")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            assert not answer.done() and not server.saw(f"wanted-{way}")
            press(page, "Yes, run it once")
            text, progress = answer.result()
            assert text == "push ran" and progress[0].endswith(page.url)
            expect(page.locator("#outcome")).to_contain_text("ada said yes. The call was let go")

            answer = held(url, token, *pushing(f"unwanted-{way}"))
            page.get_by_label("Reason for a no").fill(f"Not by {way}.")
            press(page, "No, don't run it")
            assert f'ada said no to this call of push, saying "Not by {way}."' in answer.result()[0]
            expect(page.locator("#outcome")).to_contain_text("ada said no")

    branches = [json.loads(each.body)["params"]["arguments"]["branch"] for each in server.calls]
    assert branches == [f"wanted-{way}" for way in WAYS]
