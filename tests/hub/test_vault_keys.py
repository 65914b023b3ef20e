import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command

from core.vault import key_rotation
from formats.refusal import Refusal
from installations.models import Connection
from policy.identity.workload_tokens import key_set
from tests.hub.support import KEY, OTHER_KEY, OwnHub
from tests.support.approvals import decider, stored_approval
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.node import Node, hubctl
from tests.support.ports import free_port

pytestmark = pytest.mark.slow


@pytest.mark.both_databases
def test_a_running_hub_takes_a_new_key_and_every_secret_moves_to_it(hub, agent, server, settings, capsys):
    key_set()
    ended = hub.start_session()
    waiting, _ = stored_approval(agent), stored_approval(ended)
    # This leaves an empty sealed column.
    hub.post(ended.path + "end/")
    before = key_rotation.needed_keys()

    call_command("rotate_vault_key")

    newest, *older = key_rotation.held_key_ids()
    assert before.keys() <= set(older)
    assert key_rotation.needed_keys() == {newest: sum(before.values())}
    assert f"Resealed {sum(before.values())} secrets with the key {newest}." in capsys.readouterr().out
    settings.HUB_VAULT_KEY_FILE.write_text(settings.HUB_VAULT_KEY_FILE.read_text().split()[0])
    assert hub.start_session().call().error is None
    assert decider(hub).get(f"approvals/{waiting.pk}/")["arguments"] == {"branch": "main"}
    assert server.calls[-1].headers["Authorization"] == f"Bearer {SECRET}"
    hub.patch(agent.installation["path"], {"values": {"apiKey": "entered-after-the-change"}})
    assert key_rotation.needed_keys().keys() == {newest}


@pytest.mark.both_databases
def test_a_token_that_is_being_refreshed_while_the_key_changes_is_kept(hub, oauth_server):
    installation, issuer = hub.set_up_oauth(oauth_server), oauth_server.issuer
    hub.connect(installation)
    hub.wait_until(installation)
    agent, has_rotated = hub.start_session(), threading.Event()
    issuer.access_tokens.clear()
    issuer.before["token"] = lambda *_: not has_rotated.wait(30)

    with ThreadPoolExecutor() as threads:
        reply = threads.submit(agent.rpc, "ping")
        eventually(lambda: issuer.refreshes)
        call_command("rotate_vault_key")
        has_rotated.set()

    assert reply.result().error is None
    assert Connection.objects.get().refreshing_until is None
    issuer.access_tokens.clear()
    assert agent.rpc("ping").error is None
    assert len(issuer.refreshes) == 2


def test_rotating_needs_a_new_key_and_the_old_one(hub, agent, settings):
    before = key_rotation.needed_keys()

    for keys, said in [([KEY], "holds one key"), ([KEY, OTHER_KEY], "Wrong vault key")]:
        settings.HUB_VAULT_KEYS = keys
        with pytest.raises(Refusal, match=said):
            call_command("rotate_vault_key")

    assert key_rotation.needed_keys() == before


def test_a_start_with_the_wrong_key_says_so_and_destroys_nothing(hub, agent, server):
    before = key_rotation.needed_keys()

    refused = hubctl("serve", "--port", free_port(), HUB_VAULT_KEYS=KEY)

    assert refused.returncode == 1 and refused.stdout == ""
    assert refused.stderr.startswith(
        f"Wrong vault key: this Hub's database needs the key {key_rotation.held_key_ids()[0]}"
    )
    assert KEY not in refused.stderr and key_rotation.needed_keys() == before
    assert hub.start_session().call().error is None


@pytest.mark.services
def test_a_hub_whose_key_is_gone_starts_once_told_to_and_its_secrets_open_if_it_turns_up(tmp_path, server, closing):
    node = closing(Node(HUB_DATA_DIR=str(tmp_path), HUB_VAULT_KEYS=KEY))
    hub = OwnHub(node)
    hub.set_up(server)
    agent = hub.start_session()
    node.stop()
    node.environment["HUB_VAULT_KEYS"] = OTHER_KEY

    advice = node.hubctl("serve", "--port", node.port).stderr.split("`")[1]
    assert "Those are: " + advice.split()[-1] in node.hubctl("manage", "give_up_vault_key", "0000").stderr
    assert "with 1 secret that it can't open" in node.hubctl(*advice.split()[1:]).stdout

    node.start()
    assert agent.call().error == "needs_value"
    node.stop()
    node.environment["HUB_VAULT_KEYS"] = f"{OTHER_KEY},{KEY}"
    node.start()
    assert agent.call().error is None
