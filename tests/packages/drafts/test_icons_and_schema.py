import jsonschema
import pytest

from core.models import Job
from tests.packages.icons.test_icons import ICO, PNG, svg
from tests.support.loopback import eventually
from tests.support.node import web
from tests.support.packages import SERVER_ID, manifest, package
from tests.support.visitor import Visitor

pytestmark = pytest.mark.both_databases

NOWHERE = "https://mcp.linear.example/mcp"


def icon_url(hub):
    """Once every lookup is done."""
    eventually(lambda: not Job.objects.filter(name="packages.fetch_icon").exclude(state=Job.State.DONE).exists())
    return hub.get(f"servers/{SERVER_ID}/")["icon_url"]


def test_an_icon_is_served_inert_and_only_to_people_and_api_tokens(hub):
    hub.confirm(hub.upload(package(NOWHERE, icon="logo.svg") | {"logo.svg": svg("<script>alert(1)</script>")}))
    url = icon_url(hub)

    served = hub.person("mia", scope="sessions").request("GET", url)
    assert served.headers["Content-Type"] == "image/svg+xml"
    assert "<path" in served.text and "script" not in served.text
    assert {"sandbox", "default-src 'none'"} <= set(served.headers["Content-Security-Policy"].split("; "))
    assert hub.browser().get(url).content == served.content
    assert web().get(url).status_code == 401
    assert web().get(url, headers={"Authorization": f"Bearer {hub.start_session().token}"}).status_code == 401


def test_an_icon_is_fetched_only_after_saving_and_follows_each_upgrade(hub, server):
    server.elsewhere = lambda visit: visit.answer(*(200, ICO) if visit.path == "/favicon.ico" else (404,))
    draft = hub.upload(package(server.url, icon="logo.png") | {"logo.png": b"not a picture"})
    assert draft["state"] == "ready" and server.seen == []

    hub.confirm(draft)
    favicon = icon_url(hub)
    assert hub.request("GET", favicon).content == ICO

    hub.confirm(hub.upload(package(server.url, "1.1.0", icon="logo.png") | {"logo.png": PNG}))
    assert hub.request("GET", icon_url(hub)).content == PNG
    assert hub.request("GET", favicon).status_code == 404

    hub.add(NOWHERE, "2.0.0")
    assert icon_url(hub) is None


def test_the_published_schema_needs_no_token_and_judges_manifests(hub):
    validator = jsonschema.Draft202012Validator(web().get(f"{hub.url}/api/v1/kndl.schema.json").json())

    assert validator.is_valid(manifest(NOWHERE))
    assert not validator.is_valid(manifest(NOWHERE, extra=1))


def test_the_mcp_page_shows_the_hubs_copy_of_an_icon_or_else_a_letter(hub):
    hub.stock(NOWHERE, name="wiki", displayName="(wiki)")
    hub.confirm(hub.upload(package(NOWHERE, icon="logo.png") | {"logo.png": PNG}))
    url = icon_url(hub)

    visitor = Visitor(hub).open("/mcp/")

    assert {hub.url + image["src"] for image in visitor.page.select("img.tile")} == {url}
    assert set(visitor.each("span.tile")) == {"W"}
