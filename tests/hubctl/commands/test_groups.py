from tests.support.hub import REPO
from tests.support.packages import SERVER_ID

GROUP = "/eng/On call, Süd"


def test_an_operator_keeps_a_group_and_limits_an_installation_to_it(hub, hubctl, server, at_a_keyboard):
    hub.person("ada"), hub.person("bo")
    hub.stock(server.url)
    hubctl("group", "add", GROUP, "--member", "ada")
    assert hubctl.json("group", "members", GROUP, "--add", "bo", "--remove", "ADA") == [{"member": "bo"}]
    hubctl("installation", "add", SERVER_ID, "--repo", REPO, "--name", "Linear", "--no-values", "--group", GROUP)

    assert "not for you" in hubctl("installation", "list").stdout
    assert hubctl.json("installation", "users", "linear", "--member", "ada") == {"members": ["ada"], "groups": [GROUP]}
    assert "bo is not on its list" in hubctl.refused("installation", "users", "linear", "--remove-member", "bo")
    assert "Linear (in acme)" in hubctl("group", "rename", GROUP, "sre", stdin="y\n").stderr
    assert "sre" in hubctl("group", "list").stdout
    assert "Its place among those who may use Linear" in hubctl("group", "remove", "sre", stdin="y\n").stderr
    assert "Nobody may use" in hubctl("installation", "users", "linear", "--remove-member", "ada").stderr
    assert "Everyone" in hubctl("installation", "users", "linear", "--everyone").stdout
