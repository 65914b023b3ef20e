import base64

import pytest
from django.utils import timezone

from installations.models import SignIn
from tests.installations.oauth.steps import answering
from tests.support.issuer import DEVICE_GRANT

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]


class Device:
    def __init__(self, person, installation):
        self.person, self.path = person, installation["path"] + "connect/device/poll/"
        self.begun = person.post(installation["path"] + "connect/device/")
        self.body = {"sign_in": self.begun["sign_in"]}

    def poll(self):
        """As if its interval had passed."""
        SignIn.objects.update(busy_until=timezone.now())
        return self.person.request("POST", self.path, self.body).json()


def test_a_device_signs_in_at_the_issuers_pace_and_never_sees_its_code(hub, server, issuer, installation):
    issuer.device_answers = ["authorization_pending", "slow_down"]
    device = Device(hub, installation)
    [device_code] = issuer.grants

    assert (device.begun["user_code"], device.begun["verification_uri"]) == ("WDJB-MJHT", f"{issuer.url}/activate")
    assert [device.poll()["interval"], device.poll()["interval"]] == [1, 6]
    assert not hub.post(device.path, device.body)["connected"] and len(issuer.got["token"]) == 2
    assert device.poll()["connected"]

    assert hub.start_session().call().said == "echo ran"
    assert DEVICE_GRANT in issuer.got["registration"][0]["grant_types"]
    assert {form["resource"] for form in issuer.got["device_authorization"] + issuer.got["token"]} == {server.url}
    assert device_code not in str(device.begun) and not hub.has_written(device_code)
    assert "has been used" in device.poll()["problems"][0]


def test_only_whoever_began_it_may_poll_and_no_callback_can_finish_it(hub, issuer, installation):
    device = Device(hub.person("ada", maintainer=True), installation)

    assert "only they can finish it" in hub.refused("POST", device.path, device.body)
    device.person.refused("GET", f"{hub.url}/oauth/callback/any/?code=x&state={device.begun['sign_in']}")

    assert device.poll()["connected"]


@pytest.mark.parametrize("answer", ["access_denied", "expired_token"])
def test_a_refusal_ends_it(hub, issuer, installation, answer):
    issuer.device_answers = [answer]

    assert answer in Device(hub, installation).poll()["problems"][0]
    assert not SignIn.objects.exists()


@pytest.mark.parametrize("outage", [answering(503, {}), lambda visit, form: visit.hang_up() or True])
def test_an_outage_only_slows_it(hub, issuer, installation, outage):
    device = Device(hub, installation)
    issuer.before["token"] = outage
    assert device.poll() == {"connected": False, "interval": 6}

    issuer.before.clear()

    assert device.poll()["connected"]


def test_a_client_registered_for_a_browser_is_not_used_for_a_device(hub, issuer, installation, agent):
    assert Device(hub, installation).poll()["connected"]
    hub.connect(installation)

    assert [DEVICE_GRANT in form["grant_types"] for form in issuer.got["registration"]] == [False, True]


def test_a_client_secret_is_sent_as_the_issuer_takes_it(hub, server, issuer, installation):
    issuer.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_basic"]
    hub.put(installation["path"] + "oauth-client/", {"client_id": "app", "client_secret": "a:b"})

    Device(hub, installation)

    assert server.issuer_host.seen[-1].headers["Authorization"] == f"Basic {base64.b64encode(b'app:a%3Ab').decode()}"
    assert "client_secret" not in issuer.got["device_authorization"][0]


def test_an_issuer_without_the_flow_or_with_a_broken_one_is_named(hub, issuer, installation):
    path, codes = installation["path"] + "connect/device/", {"device_code": "d", "user_code": "u"}

    issuer.before["device_authorization"] = answering(200, codes | {"verification_uri": "javascript:alert(1)"})
    assert "gave no device code" in hub.refused("POST", path)
    issuer.before["device_authorization"] = answering(200, codes | {"verification_url": issuer.url})
    assert hub.post(path)["verification_uri"] == issuer.url
    issuer.metadata["device_authorization_endpoint"] = 7
    assert "device_authorization_endpoint must start with https://" in hub.refused("POST", path)
    issuer.metadata["device_authorization_endpoint"] = None
    assert "offers no device flow" in hub.refused("POST", path, status=409)
