import pytest
from playwright.sync_api import expect

from sessions.models import Session
from tests.browser.steps import press, sees, sign_in
from tests.console.clients.steps import client_at, query_of
from tests.support.loopback import LoopbackServer
from tests.support.mcp_server import tool
from workspaces.models import Repo, Workspace

pytestmark = pytest.mark.slow


def test_a_member_finds_a_repo_connects_an_account_and_follows_the_client_to_its_site(hub, oauth_server, page, closing):
    acme = Workspace.objects.get()
    Repo.objects.bulk_create(Repo(name=f"acme/r{number:03}", workspace=acme) for number in range(200))
    oauth_server.tools = [tool(f"tool_{number}") for number in range(101)]
    hub.set_up_oauth(oauth_server, accounts="personal")
    # The callback sends the browser on to another origin, as those of many hosted clients do.
    app = closing(LoopbackServer(lambda visit: visit.answer(200, b"<main>Done</main>", {"Content-Type": "text/html"})))
    callback = closing(LoopbackServer(lambda visit: visit.answer(302, headers={"Location": app.origin})))
    client = client_at(hub, f"{callback.origin}/callback")
    sign_in(page, hub.person("ada"))

    page.goto(client.authorize_url())
    page.get_by_label("Search your Repos").fill("web")
    expect(page.locator("[name=place]")).to_have_count(1)
    page.locator("[name=place]").check()
    sees(page, "What it gets on acme/web")
    page.get_by_text("Limit it").click()
    with page.expect_response("**/oauth/authorize/*"):
        page.get_by_label("Time limit").select_option("1 hour")
    press(page, "Connect Linear")
    expect(page.locator("#servers")).to_contain_text("101 tools")
    expect(page.locator("#places")).to_contain_text("101 tools")
    expect(page.get_by_label("Tool search")).to_be_checked()
    expect(page.get_by_label("Time limit")).to_have_value("3600")
    page.get_by_label("Some servers").check()
    sees(page, "Tick at least one server")
    page.locator("[name=server]").check()
    expect(page.locator("#servers")).to_contain_text("101 tools")
    page.get_by_label("Some tools, by name").check()
    page.get_by_role("textbox", name="Only these tools").fill("linear__tool_1*")
    expect(page.locator("#places")).to_contain_text("12 tools")
    page.get_by_label("Tool search").check()
    page.get_by_role("button", name="Allow").click()

    sees(page, "Done")
    assert client.redeem(query_of(callback.seen[0].path)["code"]).ok
    assert Session.objects.values_list("repo__name", "has_search").get() == ("acme/web", True)
    assert Session.objects.get().limits_in_words == "only linear__tool_1*, for 1 hour"


def test_the_csp_lets_a_plain_redirect_reach_the_client(hub, page, closing):
    """A Hub on plain http, off loopback, gets no Sec-Fetch-Dest. Nor does a request that Playwright makes itself."""
    html = {"Content-Type": "text/html"}
    callback = closing(LoopbackServer(lambda visit: visit.answer(200, b"<main>Done</main>", html)))
    sign_in(page, hub)
    page.goto(client_at(hub, f"{callback.origin}/callback").authorize_url())
    statuses = []

    def without_the_header(route):
        response = route.fetch(max_redirects=0)
        statuses.append(response.status)
        route.fulfill(response=response)

    page.route("**/oauth/authorize/*", without_the_header)
    press(page, "Deny")

    sees(page, "Done")
    assert statuses == [302] and query_of(callback.seen[0].path)["error"] == "access_denied"
