import pytest
import trustme
from cryptography import x509

from egress.tls import spki_sha256
from policy.identity.workload_tokens import key_set
from policy.models import Endpoint, SigningKey, Tier
from tests.operators.conftest import list_of
from tests.support.certificates import AUTHORITY, server_tls
from tests.support.hub import SECRET
from tests.support.loopback import LoopbackServer
from workspaces.models import Workspace

pytestmark = pytest.mark.both_databases

LENT = {"all_workspaces": False, "workspaces": ["acme"], "paths": "/mcp", "tools": "*"}


def test_approving_an_endpoint_readies_its_installations(hub, operator, server):
    hub.add(server.url)
    installation = hub.install(values={"apiKey": SECRET})

    operator.add(Endpoint, origin=server.url, release="server:@acme/linear-mcp#apiKey\r\n\r\n server:wiki#oauth ")

    hub.wait_until(installation)
    endpoint = Endpoint.objects.get()
    assert (endpoint.origin, endpoint.release) == (
        server.origin,
        ["server:@acme/linear-mcp#apiKey", "server:wiki#oauth"],
    )
    assert operator.logged[0].startswith(f"approved the Endpoint {server.origin}")
    assert operator.view(endpoint).typed("release").splitlines() == endpoint.release


def test_a_refusal_stands_beside_its_field_and_nothing_is_saved(operator, server):
    operator.add(Endpoint, origin=server.origin, release="server:*", auth="Workload identity", deadline_seconds="20")

    assert "granted by name" in operator.error_beside("workspaces")
    assert (operator.typed("release"), operator.typed("deadline_seconds")) == ("server:*", "20")
    assert not Endpoint.objects.exists() and not [text for text in operator.logged if "Endpoint" in text]


def test_saving_an_untouched_form_changes_nothing(hub, operator, server):
    hub.approve(server.origin, workspaces=["acme"], issuers=[server.origin], deadline_seconds=9)
    before, logged = list(Endpoint.objects.values()), operator.logged

    assert "changed successfully" in operator.change(Endpoint.objects.get()).words

    assert (list(Endpoint.objects.values()), operator.logged) == (before, logged)


def test_an_old_page_does_not_bring_back_what_was_withdrawn_since(hub, operator, server):
    approved = hub.approve(server.origin)
    operator.view(Endpoint.objects.get())
    hub.patch(f"endpoints/{approved['id']}/", {"release": [], "workspaces": ["acme"]})

    operator.press("Save", deadline_seconds="30")

    now = hub.get(f"endpoints/{approved['id']}/")
    assert (now["deadline_seconds"], now["release"], now["workspaces"]) == (30, [], ["acme"])


def test_workspaces_are_all_or_some(hub, operator, server):
    path = f"endpoints/{hub.approve(server.origin)['id']}/"
    operator.change(Endpoint.objects.get(), workspaces=["acme"])
    assert "Either" in operator.error_beside("workspaces")

    operator.press("Save", all_workspaces=False)
    assert hub.get(path)["workspaces"] == ["acme"]

    operator.change(Endpoint.objects.get(), workspaces=[])
    assert hub.get(path)["workspaces"] == []


def test_a_credential_is_write_only_and_follows_no_other_issuer(hub, operator, server):
    client = {"auth": "OAuth client credentials", "auth_issuer": server.origin, "client_id": "hub"}
    operator.add(Endpoint, origin=server.origin, **LENT, **client, client_secret=SECRET)
    endpoint = Endpoint.objects.get()
    assert list(endpoint.workspaces.all()) == [Workspace.objects.get()]

    operator.change(endpoint, tools="get_*")
    assert Endpoint.objects.get().open_credential() == SECRET and not hub.has_written(SECRET)

    operator.change(endpoint, auth_issuer=f"{server.origin}/other")
    assert "Enter the client_secret" in operator.error_beside("client_secret")


def test_a_refused_private_key_is_not_sent_back(operator, server):
    key = AUTHORITY.issue_cert("hub").private_key_pem.bytes().decode()

    operator.add(Endpoint, origin=server.origin, private_key=key)

    assert "takes no private_key" in operator.error_beside("private_key")
    assert key.splitlines()[1] not in operator.response.text


def test_the_presented_certificate_is_shown_before_anything_is_saved(operator, closing):
    certificate = trustme.CA().issue_cert("127.0.0.1")
    stranger = closing(LoopbackServer(tls=server_tls(certificate)))
    pin = spki_sha256(x509.load_pem_x509_certificate(certificate.cert_chain_pems[0].bytes()))

    operator.open(list_of(Endpoint) + "add/").press("Show the one", origin=stranger.origin, release="server:*")

    assert pin in operator.words and "Not trusted" in operator.words
    assert not Endpoint.objects.exists() and not stranger.seen
    operator.press("Save", spki_sha256=pin)
    assert Endpoint.objects.values_list("spki_sha256", "release").get() == ([pin], ["server:*"])


def test_an_origin_with_no_certificate_says_so(operator, acme):
    assert "uses no TLS" in operator.view(acme.endpoint).press("Show the one").words


def test_withdrawing_an_endpoint_holds_its_installations_back(hub, operator, acme):
    assert "The approval of 2 Installations" in operator.ask_to_delete(acme.endpoint).words

    operator.press("Withdraw")

    acme.installation.refresh_from_db()
    assert acme.installation.check_code == "not_approved" and acme.installation.values.exists()
    assert operator.logged[0] == f"withdrew the Endpoint {acme.endpoint}"


def test_a_tier_is_changed_within_its_limits_and_never_deleted(operator):
    tier = Tier.objects.get(name="third-party")
    assert "between 1 and" in operator.change(tier, deadline_seconds="0").error_beside("deadline_seconds")

    operator.press("Save", deadline_seconds="45", release="server:@acme/*")

    said = "release gains server:@acme/* and loses *; deadline_seconds from 900 to 45"
    assert operator.logged[0] == f"changed the third-party tier: {said}"
    assert operator.post(f"{list_of(Tier)}local/delete/", post="yes").status_code == 403


def test_the_local_tier_offers_only_its_release_rules(operator):
    operator.change(Tier.objects.get(name="local"), release="secret:acme/*")

    assert operator.logged[0] == "changed the local tier: release gains secret:acme/* and loses *"
    assert not operator.view(Tier.objects.get(name="local")).page.find(attrs={"name": "deadline_seconds"})


def test_replacing_the_signing_keys_leaves_one_new_key(operator):
    key_set()
    old = SigningKey.objects.first()
    SigningKey.objects.create(kid="next", public_jwk={}, sealed_private_key=b"", signs_from=old.signs_from)

    operator.act("replace_all", old).press("Replace all keys")

    new = SigningKey.objects.get()
    assert new.kid not in (old.kid, "next")
    assert {text for text in operator.logged if "identity key" in text} == {
        f"made the workload identity key {new}",
        *(f"destroyed the workload identity key {kid}" for kid in (old.kid, "next")),
    }
