from types import SimpleNamespace

import pytest

from hubctl.commands import connect


def test_the_device_flow_shows_the_code_and_connects_and_disconnect_revokes(hubctl, hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server)
    oauth_server.issuer.device_answers = ["authorization_pending"]

    said = hubctl("connect", "linear").stdout

    assert said == f"Open {oauth_server.issuer.url}/activate and enter the code WDJB-MJHT\nLinear is connected.\n"
    hub.wait_until(installation)
    assert hub.start_session().call().said == "echo ran"

    assert "The issuer revoked the grant" in hubctl("disconnect", installation["id"]).stdout
    assert hub.all(installation["path"] + "connections/") == []


def test_in_a_terminal_disconnect_lists_what_it_destroys_and_asks(hubctl, hub, oauth_server, monkeypatch):
    hub.connect(installation := hub.set_up_oauth(oauth_server))
    monkeypatch.setattr(connect.prompts, "is_interactive", lambda: True)

    assert "This destroys:" in hubctl.refused("disconnect", "linear", stdin="n\n")
    assert "is disconnected" in hubctl("disconnect", "linear", stdin="y\n").stdout
    assert hub.all(installation["path"] + "connections/") == []


def test_a_denied_sign_in_is_reported(hubctl, hub, oauth_server):
    hub.set_up_oauth(oauth_server)
    oauth_server.issuer.device_answers = ["access_denied"]

    assert "access_denied" in hubctl.refused("connect", "LINEAR")


@pytest.mark.parametrize("again", [False, True])
def test_without_a_device_flow_it_names_the_page_and_waits_for_a_new_connection(
    hubctl, hub, oauth_server, monkeypatch, again
):
    oauth_server.issuer.metadata["device_authorization_endpoint"] = None
    installation = hub.set_up_oauth(oauth_server)
    if again:
        hub.connect(installation)
    pauses = []

    def connect_during_the_second(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            hub.connect(installation)

    monkeypatch.setattr(connect, "time", SimpleNamespace(sleep=connect_during_the_second, monotonic=lambda: 0))

    said = hubctl("connect", "linear").stdout

    assert f"{hub.url}/mcp/installations/{installation['id']}/" in said
    assert len(pauses) == 2 and said.endswith("Linear is connected.\n")
