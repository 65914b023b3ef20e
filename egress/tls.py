"""TLS contexts that hold a server to its Endpoint's identity."""

from __future__ import annotations

import base64
import hashlib
import secrets
import ssl
import tempfile
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import certifi

# Child processes check no pins, and start sooner without cryptography: it is imported where it is used.
if TYPE_CHECKING:
    from cryptography import x509


@dataclass(frozen=True)
class TlsIdentity:
    # With a private CA, only that CA is trusted.
    ca_pem: str = ""
    # Pins are checked as well as the chain and the host name, never instead of them.
    spki_sha256: frozenset[str] = frozenset()
    # The Hub's certificate and key, for mTLS.
    client_pem: str = field(default="", repr=False)


def spki_sha256(certificate: x509.Certificate) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    public_key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(public_key).digest()).decode()


# Loading the roots takes longer than a hundred calls.
@lru_cache(maxsize=256)
def tls_context(ca_bundle: str, identity: TlsIdentity) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if identity.ca_pem:
        context.load_verify_locations(cadata=identity.ca_pem)
        # Lets an intermediate CA, or a self-signed certificate, be the anchor.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        for roots in filter(None, [certifi.where(), ca_bundle]):
            context.load_verify_locations(roots)
    if identity.spki_sha256:
        context.sslobject_class = _pinned_to(identity.spki_sha256)
    if identity.client_pem:
        _load_client_certificate(context, identity.client_pem)
    return context


def _pinned_to(pins: frozenset[str]) -> type[ssl.SSLObject]:
    from cryptography import x509

    class Pinned(ssl.SSLObject):
        # Failing inside the handshake means that no byte of the request is written.
        def do_handshake(self) -> None:
            super().do_handshake()
            found = spki_sha256(x509.load_der_x509_certificate(self.getpeercert(binary_form=True) or b""))
            if found not in pins:
                error = ssl.SSLCertVerificationError("the public key is not pinned")
                error.verify_message = f"its public key ({found}) is not pinned"
                raise error

    return Pinned


def _load_client_certificate(context: ssl.SSLContext, pem: str) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import (
        BestAvailableEncryption,
        Encoding,
        PrivateFormat,
        load_pem_private_key,
    )

    # OpenSSL reads it only from a file, so the key goes there under a password that stays in memory.
    password = secrets.token_hex(32).encode()
    key = load_pem_private_key(pem.encode(), password=None)
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(each.public_bytes(Encoding.PEM) for each in x509.load_pem_x509_certificates(pem.encode()))
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password)))
        file.flush()
        context.load_cert_chain(file.name, password=password)
