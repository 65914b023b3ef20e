from installations.models import Installation
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor
from workspaces.models import Repo


def ask(person, **fields):
    asked = {"installation": Installation.objects.get().pk, "repo": Repo.objects.get(name="acme/web").pk} | fields
    return Visitor(person).open("/policy/why/").press("Explain", **asked)


def test_the_answer_is_the_gateways_and_names_the_rule(hub, server):
    hub.set_up(server)
    ada = hub.person("ada")
    agent = ada.start_session()

    page = ask(ada)
    assert page.each("#answer") == ["Yes"] and "by the pattern server:*" in page.words and agent.call().error is None

    hub.patch(hub.endpoint, {"release": []})
    page = ask(ada)
    assert page.each("#answer") == ["No"] and page.each(".row code") == [agent.call().error]
    assert f"has no release rule for server:{SERVER_ID}#apiKey" in page.words
    assert "Its approval" not in page.words and "Its approval" in ask(hub).words


def test_another_servers_secret_may_not_go_there(hub, server):
    hub.set_up(server)

    assert "is not a secret of Linear" in ask(hub, secret="server:wiki#oauth").words
    assert "can match no secret" in ask(hub, secret="apiKey").error_beside("secret")


def test_with_nothing_installed_the_page_says_what_it_needs(hub):
    assert "Nothing to ask about yet" in Visitor(hub).open("/policy/why/").words
