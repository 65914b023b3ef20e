from installations.models import Installation
from tests.support.hub import SECRET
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
    assert "Its Endpoint" not in page.each("a") and "Its Endpoint" in ask(hub).each("a")


def test_another_servers_secret_may_not_go_there(hub, server):
    hub.set_up(server)

    assert "is not a secret of Linear" in ask(hub, secret="server:wiki#oauth").words
    assert "can match no secret" in ask(hub, secret="apiKey").error_beside("secret")


def test_after_an_override_both_pages_count_the_sessions_that_still_send_the_old_key_and_restart_them(hub, server):
    hub.set_up(server, scope="workspace", workspace="acme")
    inherited, ada = Installation.objects.get(), hub.person("ada")
    hers, theirs, asleep = ada.start_session(), hub.start_session(), hub.start_session()
    hub.post(f"sessions/{asleep.id}/sleep/")
    hub.wait_until(hub.install(values={"apiKey": "the-key-of-the-repo"}))
    asked = f"/policy/why/?installation={inherited.pk}&repo={Repo.objects.get(name='acme/web').pk}"

    def key_sent_by(agent):
        assert agent.call().error is None
        return server.calls[-1].headers["Authorization"].removeprefix("Bearer ")

    page = Visitor(ada).open(asked)
    assert page.each("#answer") == ["Yes"] and "still used by 2 running Sessions" in page.words

    page.press("Restart your Session")
    assert "1 running Session still uses" in page.words and "A maintainer can restart" in page.words
    assert (key_sent_by(hers), key_sent_by(theirs)) == ("the-key-of-the-repo", SECRET)

    page = Visitor(hub).open(asked).follow("The Repo").press("Restart it")
    assert "Taken over" in page.words and "still use" not in page.words
    assert {key_sent_by(theirs), key_sent_by(asleep)} == {"the-key-of-the-repo"}
    assert page.open(asked).each("#answer") == ["No"]


def test_with_nothing_installed_the_page_says_what_it_needs(hub):
    assert "Nothing to ask about yet" in Visitor(hub).open("/policy/why/").words


def test_a_tool_call_is_explained_to_its_member_and_to_maintainers(hub, server):
    rules = [{"tools": ["echo"], "when": 'member == "ada" && args.text == "hi"', "then": "deny"}]
    hub.patch(hub.set_up(server)["path"], {"rules": rules})
    ada, call = hub.person("ada"), {"tool": "echo", "arguments": '{"text": "hi"}'}

    assert "Denied Rule 1 denies the call." in ask(ada, **call).words
    assert "Denied Rule 1 denies the call." in ask(hub, **call, member="ada").words
    assert ask(hub, **call).each("#verdict") == ["Allowed"]
    assert "Only a maintainer" in ask(hub.person("bo"), **call, member="ada").error_beside("member")
    assert ask(ada, tool="echo", arguments="{").error_beside("arguments")


def test_an_answer_has_an_address_of_its_own_but_arguments_never_get_into_one(hub, server):
    hub.set_up(server)

    address = ask(hub, tool="echo").response.url.removeprefix(hub.url)
    assert Visitor(hub).open(address).each("#verdict") == ["Allowed"]

    page = ask(hub, tool="echo", arguments='{"text": "private"}')
    assert page.each("#verdict") == ["Allowed"] and page.response.url == f"{hub.url}/policy/why/"
