import json

import pytest

from packages.models import Draft
from tests.support.git_host import GitHost
from tests.support.hub import SECRET
from tests.support.loopback import LoopbackServer, eventually
from tests.support.packages import package
from tests.support.visitor import Visitor


def enter(person, text):
    """Returns the visitor once the Hub has read what they entered."""
    visitor = Visitor(person).open("/mcp/add/").press("Continue", entry=text)
    eventually(lambda: not Draft.objects.filter(state="reading").exists())
    return visitor.open(visitor.response.url.removeprefix(person.url)) if visitor.status == 200 else visitor


def test_a_url_that_the_hub_has_is_pointed_out_and_its_name_is_not_taken_twice(hub, server):
    hub.confirm(hub.post("drafts/", {"manifest": {"displayName": "Stand In", "mcp": {"url": f"{server.url}/"}}}))

    visitor = enter(hub, server.url)

    assert Draft.objects.get().name == "hub:stand-in-2"
    assert "already has a server at this URL" in visitor.words
    assert visitor.follow("Open Stand In").response.url.endswith("/mcp/servers/hub:stand-in/")


@pytest.mark.parametrize(
    ("entry", "is_kept"),
    [
        ("https://mcp.acme.example:99999/mcp", True),
        ('{"a": {"url": "https://a.example", "headers": {"Authorization": "Bearer ${KEY}"}', True),
        ("docker run acme/context7-mcp --api-key YOUR_API_KEY", True),
        (f"https://mcp.acme.example/mcp?api_key={SECRET}", False),
        (f"https://bob:{SECRET}@github.com/acme/mcp", False),
        ('{"a": {"command": "run", "env": {"DB_PASSWORD": "swordfish"}}}', False),
        ("node acme.js --token swordfish", False),
    ],
)
def test_a_refused_entry_is_shown_again_unless_it_may_hold_a_key(hub, entry, is_kept):
    visitor = enter(hub, entry)

    assert visitor.error_beside("entry")
    assert visitor.typed("entry") == (entry if is_kept else "")
    assert SECRET not in visitor.response.text and "swordfish" not in visitor.response.text


def test_a_url_that_is_no_server_can_be_tried_again_or_added_anyway(hub, closing):
    url = closing(LoopbackServer(lambda visit: visit.answer(404))).origin + "/mcpp"
    visitor = enter(hub, url)
    path = visitor.response.url.removeprefix(hub.url)

    assert visitor.follow("Try again").typed("entry") == url
    assert visitor.open(path).follow("full form").typed("url") == url


def test_a_repo_that_is_no_package_says_what_it_is(hub, closing):
    host = closing(GitHost())
    marketplace, code = host.repo("acme/plugins.git"), host.repo("acme/code.git")
    marketplace.commit({".claude-plugin/marketplace.json": {"name": "acme", "plugins": []}})
    code.commit({"package.json": {"name": "code", "version": "1.0.0"}})

    assert "source code" in enter(hub, code.url).words
    visitor = enter(hub, marketplace.url)

    assert "is a marketplace" in visitor.words
    assert visitor.follow("Add it as a plugin").typed("url") == marketplace.url.removesuffix(".git")


def test_a_folder_says_why_its_icon_is_left_out_and_is_tried_again_as_a_folder(hub, server):
    def upload(files):
        parts = {"package_json": files["package.json"], "manifest": files["kndl.json"]}
        return hub.settled(hub.post("drafts/", files=parts))

    assert "assets/logo.svg, is left out" in upload(package(server.url, icon="assets/logo.svg"))["notes"][0]

    refused = upload(package(server.url) | {"kndl.json": json.dumps({}).encode()})
    visitor = Visitor(hub).open(f"/mcp/drafts/{refused['id']}/").follow("Try again")

    assert visitor.each(".tabs [aria-current]") == ["Folder"]
