"""Nobody is left to decide a call that the Gateway has come to refuse."""

from sessions.approvals.sweeping import sweep
from tests.gateway.rules.held import NOW, Caller
from tests.support.approvals import approve, decider, deny, waiting_call
from tests.support.rules import rule


def test_a_yes_is_not_taken_once_access_has_gone_and_the_answer_says_why(hub, server, installation):
    ada, path = decider(hub.person("ada")), installation["path"]
    agent, as_it_was = ada.start_session(), {"users": None, "allowed_tools": None, "rules": [rule("ask", "push")]}

    def after(change):
        hub.patch(path, as_it_was)
        assert Caller(agent).push(headers=NOW).error == "approval_pending"
        approval = waiting_call(ada)
        change()
        answer = approve(ada, approval, for_session=True)
        assert (answer["state"], answer["decided_by"], answer["arguments"]) == ("lapsed", None, None)
        assert deny(ada, approval) == answer
        return answer["summary"]

    assert "ada may no longer use Linear" in after(lambda: hub.patch(path, {"users": {"members": []}}))
    assert "allowed tools" in after(lambda: hub.patch(path, {"allowed_tools": ["echo"]}))
    assert "a rule now denies it" in after(lambda: hub.patch(path, {"rules": [rule("deny", "push")]}))
    assert "its Session no longer has Linear" in after(lambda: move_to_another_repo(hub, path))
    hub.patch(path, {"repos": ["acme/web"]})
    assert "its Installation was removed" in after(lambda: hub.delete(path))
    assert not server.calls and not any("said" in each["text"] for each in hub.all("changelog/"))


def move_to_another_repo(hub, path):
    hub.post("repos/", {"name": "acme/api", "workspace": "acme"})
    hub.patch(path, {"repos": ["acme/api"]})


def test_the_sweep_lapses_only_the_calls_that_are_refused(hub, installation):
    ada, bo = decider(hub.person("ada")), hub.person("bo")
    caller = Caller(ada.start_session())
    for branch in ("main", "dev"):
        caller.push({"branch": branch}, headers=NOW)
    Caller(bo.start_session()).push({"branch": "dev"}, headers=NOW)
    rules = [rule("deny", "push", when='args.branch == "main"'), rule("ask", "push")]
    hub.patch(installation["path"], {"rules": rules})
    hub.patch("workspaces/acme/", {"members": ["ada"]})

    sweep()

    assert [each["state"] for each in hub.all("approvals/")] == ["lapsed", "waiting", "lapsed"]
    assert waiting_call(ada)["arguments"] == {"branch": "dev"}
