import pytest

from tests.support.furnished import Furnished
from tests.support.hub import SECRET
from tests.support.visitor import Visitor
from workspaces.models import Repo

pytestmark = pytest.mark.both_databases


@pytest.fixture
def web_repo(hub):
    return f"/repos/{Repo.objects.get().pk}/"


def test_a_maintainer_adds_a_repo_to_a_workspace_that_they_maintain(hub):
    hub.person("ada", "beta")
    ada = Visitor(hub.person("ada", maintainer=True)).open("/repos/").follow("Add a Repo")
    assert ada.each("option") == ["acme"]

    ada.press("Add the Repo", name="no slash")
    assert (ada.status, ada.typed("name")) == (400, "no slash") and "write owner/name" in ada.error_beside("name")
    ada.press("Add the Repo", name="https://git.example/acme/api.git")

    assert ada.each("h1") == ["acme/api"] and "ada added the Repo acme/api" in ada.words


def test_the_list_is_searched_and_paged(hub):
    Repo.objects.bulk_create(
        Repo(name=f"acme/tool-{n:02}", workspace=Repo.objects.first().workspace) for n in range(31)
    )

    page = Visitor(hub).open("/repos/").press("Search", q=" TOOL ")

    assert len(page.each(".title")) == 30 and page.follow("Next").each(".title") == ["acme/tool-30"]


def test_a_repo_says_where_each_installation_comes_from(hub, server, web_repo):
    hub.set_up(server, name="Everyone's", qualifier="linear", scope="global")
    hub.install(name="Ours", qualifier="linear")
    hub.install(name="Team's", qualifier="team", scope="workspace", workspace="acme")

    own, taken_over, team = Visitor(hub).open(web_repo).each("[aria-labelledby=gets] .row")

    assert "Installed on this Repo" in own and "Ours has no API key" in own
    assert "it is global" in taken_over and "The nearer Installation Ours has its qualifier" in taken_over
    assert "Inherited from acme" in team


def test_turning_an_inherited_installation_off_and_on_reaches_the_gateway(hub, server, web_repo):
    hub.set_up(server, scope="global", values={"apiKey": SECRET})
    agent, ada = hub.start_session(), Visitor(hub.person("ada", maintainer=True))

    assert "Off for this Repo" in ada.open(web_repo).press("Turn off").words
    assert agent.call().error == "not_installed"

    assert "ada turned Linear on for acme/web" in ada.press("Turn on").words
    assert agent.call().error is None


def test_a_member_may_start_a_session_and_is_offered_nothing_else(hub, server, web_repo):
    installation = hub.set_up(server, scope="global")
    bo = Visitor(hub.person("bo"))

    assert "Add a Repo" not in bo.open("/repos/").words
    assert "Turn off" not in bo.open(web_repo).words and "Remove" not in bo.words
    assert bo.follow("Start a Session").each("label:has([name=repo][checked])") == ["acme/web in acme"]
    for path in ("/repos/add/", web_repo + "remove/", f"{web_repo}installations/{installation['id']}/off/"):
        assert bo.post(path).status_code == 403


def test_removing_a_repo_says_what_it_destroys(hub, server):
    acme = Furnished(hub, server)
    lead = Visitor(acme.maintainer).open(f"/repos/{acme.repo.pk}/").follow("Remove")
    assert "Its 1 Session" in lead.words

    assert lead.press("Remove the Repo").each(".title") == ["acme/web"]
