import pytest
from playwright.sync_api import expect

from tests.browser.sdk_servers import SdkMcpServer, accepting, call_tool
from tests.browser.steps import press, sees, start_session
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.node import Node
from tests.support.packages import package, packed

pytestmark = pytest.mark.slow


def test_a_newcomer_gets_from_the_printed_link_to_a_tool_call_and_never_sees_the_key_again(page, closing, tmp_path):
    server = closing(SdkMcpServer(accepting(SECRET)))
    new_hub = closing(Node(HUB_DATA_DIR=str(tmp_path)))
    received = []

    def keep(route):
        answer = route.fetch(max_redirects=0)
        received.append(answer.text())
        route.fulfill(response=answer)

    page.route(lambda url: "/static/" not in url, keep)

    page.goto(new_hub.first_operator_link)
    page.get_by_label("User name").fill("ada")
    for field in page.get_by_label("Password").all():
        field.fill("a long way from here")
    press(page, "Create the account")
    sees(page, "Get to a first tool call")

    press(page, "Add a server")
    press(page, "Archive")
    archive = {"name": "linear.tgz", "mimeType": "application/gzip", "buffer": packed(package(server.url))}
    page.get_by_label("Archive").set_input_files(archive)
    press(page, "Read the package")
    sees(page, "API key, sent as Authorization: Bearer {value}")
    expect(page.get_by_label("Release its API key")).not_to_be_checked()
    page.get_by_label("Release its API key").check()
    press(page, "Add the server")

    press(page, "Install it on a Repo")
    page.get_by_label("New Repo").fill("acme/web")
    page.get_by_label("API key").fill(SECRET)
    press(page, "Install")
    sees(page, "It works.")
    sees(page, "Adds two numbers.")

    linear = start_session(page)["linear"]
    assert call_tool(linear, "add", {"a": 2, "b": 3}) == "5"

    page.reload()
    sees(page, "The token was shown once")
    assert linear["headers"]["Authorization"].removeprefix("Bearer ") not in page.content()
    press(page, "Sessions")
    expect(page.locator("main li")).to_have_count(1)
    eventually(lambda: "Get to a first tool call" not in page.goto(f"{new_hub.url}/mcp/").text())
    assert any("Values" in text for text in received)
    assert not any(SECRET in text for text in [*received, new_hub.log])
