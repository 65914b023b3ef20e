"""Only its own source upgrades a server, and only when someone confirms."""

import pytest

from core.models import Job
from packages.models import Revision
from packages.tasks import look_for_upgrade, look_for_upgrades
from tests.support.git_host import GitHost
from tests.support.packages import SERVER_ID, manifest, package

pytestmark = pytest.mark.slow

URL = "https://mcp.linear.example/mcp"
SERVER = f"servers/{SERVER_ID}/"


@pytest.fixture
def host(closing):
    return closing(GitHost())


def read(hub, url, **place):
    return hub.settled(hub.post("drafts/", {"git": {"url": url} | place}))


def available(hub):
    look_for_upgrade(SERVER_ID)
    return hub.get(SERVER)["upgrade_available"]


def test_a_name_is_held_by_its_repo_and_folder_at_any_ref(hub, host):
    repo, fork = host.repo(), host.repo("mallory/linear-mcp")
    repo.commit(package(URL) | {f"copy/{name}": content for name, content in package(URL, "9.0.0").items()})
    fork.commit(package(URL, "9.0.0"))
    hub.confirm(read(hub, repo.url))
    hub.install()
    commit = repo.commit(package(URL, "1.1.0"), branch="next")

    for draft in [read(hub, fork.url), read(hub, repo.url, folder="copy"), hub.upload(package(URL, "9.0.0"))]:
        assert f"belongs to an MCP server from another source, {repo.url}." in draft["problems"][0]
    draft = read(hub, f"{repo.url}/tree/next/")
    hub.confirm(draft)

    assert {"field": "ref", "before": "the default branch", "after": "next"} in draft["changes"]
    assert hub.log()[0] == f"upgraded Linear, the MCP server of Linear, to 1.1.0 ({commit[:7]})"


def test_a_name_taken_since_the_preview_is_refused(hub, host):
    repo = host.repo()
    repo.commit(package(URL))
    draft = read(hub, repo.url)

    hub.stock(URL)

    assert "another source, an upload" in hub.refused("POST", f"drafts/{draft['id']}/confirm/")


def test_a_packaged_server_changes_only_by_its_own_package(hub):
    hub.stock(URL)

    assert "only an Upgrade changes it" in hub.refused(
        "POST", "drafts/", {"manifest": manifest(URL), "server": SERVER_ID}
    )
    for method in ["PATCH", "PUT"]:
        hub.refused(method, SERVER, {"url": "https://moved.example"}, 405)
    package_json, kndl_json = package(URL, name="another").values()
    another = hub.post(
        "drafts/", files={"package_json": package_json, "manifest": kndl_json}, data={"server": SERVER_ID}
    )
    assert f"this is no Upgrade of {SERVER_ID}" in hub.settled(another)["problems"][0]
    with pytest.raises(AssertionError, match="never changes"):
        Revision.objects.get().save()


@pytest.mark.both_databases
def test_a_moved_branch_is_offered_and_never_applied(hub, host):
    repo = host.repo()
    repo.commit(package(URL))
    pin = hub.confirm(read(hub, repo.url, ref="main"))["pin"]
    hub.stock(URL, name="an-upload")
    assert available(hub) is None
    moved = repo.commit(package(URL, "1.1.0"))

    look_for_upgrades()
    assert [job.arguments for job in Job.objects.filter(name="packages.look_for_upgrade")] == [{"server_id": SERVER_ID}]
    offer = available(hub)

    assert offer == {"ref": "main", "label": f"main ({moved[:7]})"}
    assert hub.get(SERVER)["pin"] == pin
    assert hub.confirm(read(hub, repo.url, ref=offer["ref"]))["upgrade_available"] is None


def test_a_newer_tag_is_offered_even_while_its_host_is_down(hub, host):
    repo = host.repo()
    for version in ["1.0.0", "1.10.0", "1.9.0"]:
        repo.commit(package(URL, version))
        repo.tag(f"v{version}")
    hub.confirm(read(hub, repo.url, ref="v1.0.0"))
    assert available(hub)["ref"] == "v1.10.0"

    host.handle = lambda visit: visit.answer(503)

    assert available(hub)["ref"] == "v1.10.0"
