import json

from tests.support.approvals import decider, stored_approval


def test_hubctl_lists_what_waits_and_stores_nothing_that_could_decide_it(terminal, hub, server):
    hub.set_up(server)
    approval = stored_approval(hub.start_session(), {"branch": "a private branch"}, tool="pu\x1b[2Jsh")
    terminal("login", hub.url, "--manage", stdin=decider(hub).token)

    listed = terminal("approvals").output

    assert f"{hub.url}/approvals/{approval.pk}/" in listed and "pu\\x1b[2Jsh" in listed
    assert [row["arguments"] for row in terminal.json("approvals")] == [None]
    stored = json.loads(terminal.logins.read_text())["hubs"][hub.url]["tokens"]
    assert stored.keys() == {"sessions", "full"} and not terminal.has_written(hub.token)
    for each in stored.values():
        headers = {"Authorization": f"Bearer {each['token']}"}
        hub.refused("POST", f"approvals/{approval.pk}/approve/", status=403, headers=headers)
        hub.refused("POST", "invitations/", {"note": "The agent"}, status=403, headers=headers)
