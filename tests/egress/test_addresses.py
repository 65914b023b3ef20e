"""The egress check, as each of the three clients applies it."""

import pytest

from egress.check import AddressForbidden, Egress
from egress.fetch import FetchFailed
from formats.urls.origins import origin_of
from tests.egress.network import CLIENTS, Network, fetch_client, gateways_client, outcome
from tests.support.loopback import LoopbackServer

PUBLIC, OTHER_PUBLIC = "93.184.216.34", "93.184.216.35"
PRIVATE = """
    127.0.0.1 127.8.9.10 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 192.0.0.8 240.0.0.1
    ::1 fc00::1 fd12::1 fec0::1 ::ffff:10.0.0.1 ::ffff:7f00:1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::
    2001:0:808:808::f5ff:fffe
""".split()  # noqa: SIM905
NEVER = """
    169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 0.0.0.0 0.1.2.3 224.0.0.1
    fe80::1 fd00:ec2::254 fd20:ce::254 :: ff02::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::
""".split()  # noqa: SIM905
EVERYTHING_ALLOWED = Egress(allow=("0.0.0.0/0", "::/0", "name.example"), private=True)


@pytest.fixture
def site(closing):
    return closing(LoopbackServer(lambda visit: visit.answer(200, headers={"Connection": "close"})))


@pytest.fixture
def network(monkeypatch, site):
    stub = Network(monkeypatch)
    stub.routes[PUBLIC] = site
    return stub


@pytest.fixture(params=CLIENTS)
def client(request, network):
    # No test names an address until the stub is seen to stand between this client and the network.
    assert outcome(request.param, Egress(private=True), "http://127.0.0.2:9/") == "unreachable"
    assert network.dialled.pop() == "127.0.0.2"
    return request.param


def ways_to(address, network):
    network.names["name.example"] = [[address]]
    return ["http://name.example/", f"http://[{address}]/" if ":" in address else f"http://{address}/"]


def test_a_public_address_is_dialled(client, network):
    assert [outcome(client, Egress(), url) for url in ways_to(PUBLIC, network)] == [200, 200]


@pytest.mark.parametrize("address", [PUBLIC, "2606:4700::1111", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_is_public_in_any_form(address):
    Egress().check("name.example", address)


def test_a_private_address_is_refused_in_any_form(client, network):
    for address in PRIVATE:
        assert {outcome(client, Egress(), url) for url in ways_to(address, network)} == {"not_approved"}, address
        Egress(private=True).check("name.example", address)

    assert network.dialled == []


def test_link_local_and_metadata_addresses_are_refused_whatever_is_allowed(client, network):
    for address in NEVER:
        found = {outcome(client, EVERYTHING_ALLOWED, url) for url in ways_to(address, network)}
        assert found == {"not_approved"}, address

    assert network.dialled == []


@pytest.mark.parametrize("host", ["2130706433", "0x7f000001", "0x7f.1", "0177.0.0.1", "127.1"])
def test_a_numeric_host_is_judged_as_the_address_that_it_means(client, network, host):
    assert origin_of(f"http://{host}/") == "http://127.0.0.1"
    # Some clients refuse such a host before they ask.
    assert outcome(client, Egress(), f"http://{host}/") in ("not_approved", "unreachable")
    assert network.dialled == []


def test_a_name_that_changes_its_answer_is_dialled_only_where_it_was_judged(client, network):
    network.names["name.example"] = [[PUBLIC], ["10.0.0.1"]]

    assert [outcome(client, Egress(), "http://name.example/") for _ in range(2)] == [200, "not_approved"]
    assert network.dialled == [PUBLIC]


def test_of_several_answers_only_the_permitted_ones_are_tried(client, network):
    network.names["name.example"] = [["10.0.0.1", OTHER_PUBLIC, "169.254.169.254", PUBLIC]]

    assert outcome(client, Egress(), "http://name.example/") == 200
    assert network.dialled == [OTHER_PUBLIC, PUBLIC]


def test_a_redirect_is_judged_like_the_first_hop(client, network, site):
    network.names["inside.example"] = [["10.0.0.1"]]
    for target in ("https://inside.example/", "https://169.254.169.254/"):
        site.handle = lambda visit, target=target: visit.answer(302, headers={"Location": target})

        # The Gateway's client follows no redirect at all.
        assert outcome(client, Egress(), f"http://{PUBLIC}/") == (302 if client is gateways_client else "not_approved")

    assert network.dialled == [PUBLIC] * 2


def test_a_redirect_to_what_is_no_host_name_is_an_ordinary_failure(network, site):
    site.handle = lambda visit: visit.answer(302, headers={"Location": f"http://{'a' * 64}.example/"})

    with pytest.raises(FetchFailed, match="redirects to something"):
        fetch_client(Egress(), f"http://{PUBLIC}/")


def test_the_allow_list_takes_networks_and_names(client, network, site):
    egress = Egress(allow=("10.1.0.0/16", "Git.Example."))
    network.routes |= {"10.1.2.3": site, "10.2.0.1": site}
    network.names = {"git.example": [["10.2.0.1"]], "evil.git.example": [["10.2.0.1"]]}

    found = [outcome(client, egress, f"http://{host}/") for host in ("10.1.2.3", "10.2.0.1", *network.names)]

    assert found == [200, "not_approved", 200, "not_approved"]


def test_ambient_proxies_and_netrc_are_ignored(client, network, site, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login someone password of-the-machine\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "" if name == "no_proxy" else f"http://{OTHER_PUBLIC}:3128")

    assert outcome(client, Egress(), f"http://{PUBLIC}/") == 200
    assert network.dialled == [PUBLIC] and "Authorization" not in site.seen[0].headers


def test_a_refusal_names_the_host_its_address_and_the_setting():
    with pytest.raises(AddressForbidden, match=r"name.example \(10.0.0.1\) .* HUB_EGRESS_ALLOW"):
        Egress().check("name.example", "::ffff:10.0.0.1")
