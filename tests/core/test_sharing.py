import weakref

from core.sharing import shared
from egress.check import Egress
from egress.tls import TlsIdentity


def test_equal_values_become_one_and_none_is_kept_once_unused():
    def egress(key):
        return shared(Egress(origin="https://tools.invalid", identity=TlsIdentity(client_pem=key)))

    first, other = egress("a key"), egress("another key")
    assert egress("a key") is first and other.identity.client_pem == "another key"

    key = weakref.ref(first.identity)
    del first
    assert key() is None
