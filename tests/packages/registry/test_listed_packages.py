import pytest

from tests.support.hosted.hub import PROBE_ID, only_draft
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hosted.unbuilt import made_up_draft
from tests.support.hub import SECRET
from tests.support.registry import remote
from tests.support.visitor import Visitor

NAME = "io.github.acme/probe"
LISTED = {
    "registryType": "npm",
    "identifier": "probe",
    "version": "1.0.0",
    "environmentVariables": [
        {"name": "REGION", "isRequired": True, "choices": ["eu", "us"]},
        {"name": "PROBE_TOKEN", "isSecret": True, "isRequired": False},
    ],
}


@needs_sandbox
def test_a_listed_package_is_hosted_and_its_publisher_vouches_for_it_alone(hub, registry):
    registry.publish(NAME, remote("https://probe.example/mcp"), packages=[LISTED])
    visitor = Visitor(hub).open("/mcp/add/?q=probe")
    assert "probe on npm Choose" in visitor.words.replace(f" {NAME}", "")

    visitor.press("Host it").press("Continue", hosts="api.example", input_0="us", input_1=True)
    draft = only_draft(hub)

    hosted = draft["server"]["hosted"]
    assert (hosted["env"], hosted["hosts"]) == ({"REGION": "us"}, ["api.example:443"])
    assert [each["env"] for each in hosted["secrets"]] == ["PROBE_TOKEN"] and "no network" not in str(draft["notes"])

    visitor.open(f"/mcp/add/?from=hosted&draft={draft['id']}").press("Preview", hosts="other.example")
    assert hub.confirm(only_draft(hub))["publisher"] == "io.github.acme"
    [listing] = hub.get("registry/?search=probe")["results"]
    assert (listing["server"], listing["packages"][0]["inputs"][1]["is_secret"]) == (PROBE_ID, True)

    moved = made_up_draft(hub, PROBE_ID, package="other")
    assert "no longer show a publisher" in str(moved["notes"]) and hub.confirm(moved)["publisher"] is None


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        ({"package": "pypi"}, "Those that the Hub can host: probe on npm"),
        ({"package": "oci"}, "a Docker image"),
        ({"hosts": ["api.example"]}, "unless you choose one"),
        ({"package": "npm", "hosts": ["*.example"]}, "A host can't be a pattern"),
        ({"package": "npm", "variables": {"REGION": "mars"}}, "must be one of: eu, us"),
        ({"package": "probe", "variables": {"PROBE_TOKEN": SECRET}}, "each Installation enters its own"),
    ],
)
def test_a_wrong_choice_from_a_listing_is_refused(hub, registry, asked, why):
    image = {"registryType": "oci", "identifier": "acme/probe"}
    registry.publish(NAME, remote("https://probe.example/mcp"), packages=[image, LISTED])

    reply = hub.request("POST", "drafts/", {"registry": {"name": NAME} | asked})

    assert reply.status_code == 400 and why in reply.json()["problems"][0] and SECRET not in reply.text
