from installations.models import Installation
from tests.support.hub import SECRET


def test_removing_lists_what_goes_and_destroys_no_more(hubctl, hub, server, at_a_keyboard, monkeypatch):
    path = hub.set_up(server)["path"]
    with monkeypatch.context() as patch:
        patch.setattr("typer.confirm", lambda *_, **__: hub.patch(path, {"values": {"apiKey": "entered-meanwhile"}}))
        said = hubctl.refused("installation", "remove", "linear")

    assert "The API key of Linear" in said and "Nothing was done" in said and Installation.objects.exists()
    hubctl("installation", "remove", "linear", stdin="y\n")
    assert not Installation.objects.exists()


def test_masking_is_shown_and_chosen_and_idle_patterns_are_pointed_out(hubctl, hub, server):
    hub.set_up(server, allowed_tools=["ecko"])

    said = hubctl("installation", "set-values", "linear", "--no-mask", stdin=SECRET).stderr
    assert "apiKey is not masked" in said and "ecko matches no tool" in said

    hubctl("installation", "mask", "linear", "apiKey")
    listed = hubctl("installation", "list")
    assert "apiKey (masked)" in listed.stdout and "ecko matches no tool" in listed.stderr
