"""An Endpoint's TLS identity, against real TLS servers."""

import base64
import hashlib
import subprocess

import pytest
import trustme

from policy.endpoints.certificates import presented_certificate
from tests.support.certificates import AUTHORITY, server_tls
from tests.support.hub import SECRET
from tests.support.mcp_server import McpServer
from tests.support.program import needs_program

OTHER_PIN = base64.b64encode(bytes(32)).decode()


def pin_of(certificate):
    """Worked out by openssl, as an operator would."""

    def openssl(arguments, given):
        command = [needs_program("openssl"), *arguments.split()]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout

    key = openssl("pkey -pubin -outform der", openssl("x509 -pubkey -noout", certificate.cert_chain_pems[0].bytes()))
    return base64.b64encode(hashlib.sha256(key).digest()).decode()


@pytest.fixture
def serving(closing):
    return lambda certificate: closing(McpServer(tls=server_tls(certificate)))


def refusal(hub, server, **endpoint):
    """What a check and a call both say, neither having sent the server a request."""
    hub.stock(server.url)
    hub.endpoint = f"endpoints/{hub.approve(server.origin, **endpoint)['id']}/"
    [problem] = hub.wait_until(hub.install(values={"apiKey": SECRET}), "unreachable")["problems"]
    assert hub.start_session().call().error == "identity_mismatch" and server.seen == []
    return problem


@pytest.mark.parametrize(
    ("certificate", "why"),
    [
        (trustme.CA().issue_cert("127.0.0.1"), "unable to get local issuer"),
        (AUTHORITY.issue_cert("other.example"), "mismatch"),
    ],
    ids=["unknown CA", "another host"],
)
def test_the_host_name_must_verify_under_the_roots_even_with_a_matching_pin(hub, serving, certificate, why):
    assert why in refusal(hub, serving(certificate), spki_sha256=[pin_of(certificate)])


def test_with_no_pin_any_certificate_for_the_host_under_the_roots_will_do(hub, serving):
    hub.set_up(serving(AUTHORITY.issue_cert("127.0.0.1")))

    assert hub.start_session().call().said == "echo ran"


def test_a_private_ca_replaces_the_roots_for_its_endpoint_alone(hub, serving):
    private = trustme.CA()
    impostor, inside = serving(AUTHORITY.issue_cert("127.0.0.1")), serving(private.issue_cert("127.0.0.1"))
    ca_pem = private.cert_pem.bytes().decode()

    assert "not the approved one" in refusal(hub, impostor, ca_pem=ca_pem)

    hub.add(inside.url, "2.0.0")
    endpoint = hub.approve(inside.origin)
    hub.patch(f"installations/{hub.all('installations/')[0]['id']}/", {"values": {"apiKey": SECRET}})
    agent = hub.start_session()
    assert agent.call().error == "identity_mismatch"
    hub.patch(f"endpoints/{endpoint['id']}/", {"ca_pem": ca_pem + private.private_key_pem.bytes().decode()})
    assert agent.call().said == "echo ran"
    assert hub.get(f"endpoints/{endpoint['id']}/")["ca_pem"] == ca_pem


def test_a_key_that_is_not_pinned_gets_no_request_and_any_of_several_pins_will_do(hub, serving):
    certificate = AUTHORITY.issue_cert("127.0.0.1")
    server, pin = serving(certificate), pin_of(certificate)

    assert f"its public key ({pin}) is not pinned" in refusal(hub, server, spki_sha256=[OTHER_PIN])
    assert presented_certificate(server.origin, actor=hub.user).spki_sha256 == pin and server.seen == []

    hub.patch(hub.endpoint, {"spki_sha256": [OTHER_PIN, f"sha256/{pin}"]})
    assert hub.start_session().call().said == "echo ran"


def test_changing_a_pin_drops_pooled_connections_and_open_streams(hub, serving):
    certificate = AUTHORITY.issue_cert("127.0.0.1")
    server = serving(certificate)
    server.on["GET"] = lambda visit, _: (visit.begin_stream(), visit.wait_until_the_caller_leaves())
    hub.set_up(server, {"spki_sha256": [pin_of(certificate)]})
    agent = hub.start_session()
    stream = agent.listen()
    agent.call(), agent.call()
    assert len({call.peer for call in server.calls}) == 1
    seen = len(server.seen)

    hub.patch(hub.endpoint, {"spki_sha256": [OTHER_PIN]})

    assert agent.call().error == "identity_mismatch" and len(server.seen) == seen
    assert stream.text == ""


@pytest.mark.parametrize(
    ("origin", "fields", "why"),
    [
        ("https://a.example", {"spki_sha256": ["abcd"]}, "not the base64 of a SHA-256 hash"),
        ("https://a.example", {"ca_pem": "not PEM"}, "BEGIN CERTIFICATE"),
        ("http://a.example", {"spki_sha256": [OTHER_PIN]}, "no certificate to pin"),
    ],
)
def test_an_identity_that_could_never_match_is_refused_on_saving(hub, origin, fields, why):
    assert why in hub.refused("POST", "endpoints/", {"origin": origin} | fields)
    assert hub.all("endpoints/") == []
