"""Seals the credential with which the Hub identifies itself to an Endpoint, and validates the settings around it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from django.conf import settings

from core import vault
from egress.tls import TlsIdentity, tls_context
from formats.refusal import Refusal
from policy.editing import validators
from policy.models import Endpoint

Auth, Credential = Endpoint.Auth, Endpoint.Credential

_CREDENTIALS_FOR_AUTH: dict[str, tuple[str, ...]] = {
    Auth.MTLS: (Credential.CLIENT_CERTIFICATE,),
    Auth.CLIENT_CREDENTIALS: (Credential.CLIENT_SECRET, Credential.PRIVATE_KEY),
}
_EC_ALGORITHMS = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}


def set_credential(endpoint: Endpoint, changes: Mapping[str, Any], sealed_for: tuple[str, ...]) -> list[str]:
    """`sealed_for` is the Endpoint's `credential_place` before the changes. Returns phrases for the changelog."""
    given = [kind for kind in Credential.values if changes.get(kind, "").strip()]
    if not given:
        if endpoint.sealed_credential and sealed_for != endpoint.credential_place:
            # The credential was entered for another issuer or kind of auth, and must not follow the change.
            cleared, endpoint.credential, endpoint.sealed_credential = endpoint.credential, "", None
            return [f"{cleared} cleared"]
        return []
    kind = given[-1]
    if len(given) > 1:
        raise Refusal(f"Give only one of {' and '.join(given)}.", field=kind)
    if kind not in _CREDENTIALS_FOR_AUTH.get(endpoint.auth, ()):
        raise Refusal(f"An Endpoint whose auth is {endpoint.auth} takes no {kind}.", field=kind)
    endpoint.credential = kind
    endpoint.sealed_credential = vault.seal(_validated_credential(kind, changes[kind]), endpoint.credential_place)
    return [f"{kind} replaced"]


def require_complete_auth(endpoint: Endpoint) -> None:
    """Refuses an Endpoint whose auth lacks something that it needs."""
    if endpoint.platform_token:
        _check_platform_token(endpoint)
    if endpoint.auth == Auth.NONE:
        if endpoint.paths or endpoint.tools:
            raise Refusal("paths and tools say who may use the Hub's identity, so they need an auth.", field="auth")
        return
    if endpoint.all_workspaces:
        raise Refusal("The Hub's identity is granted by name: list the Workspaces that may use it.", field="workspaces")
    if not endpoint.paths:
        raise Refusal("List the path prefixes that may use the Hub's identity, such as /mcp.", field="paths")
    if not endpoint.tools:
        raise Refusal("List the tools that may use the Hub's identity, or * for everything.", field="tools")
    if endpoint.auth == Auth.MTLS and not endpoint.origin.startswith("https:"):
        raise Refusal("mTLS needs an https:// origin.", field="auth")
    if endpoint.auth == Auth.CLIENT_CREDENTIALS:
        for field in ("auth_issuer", "client_id"):
            if not getattr(endpoint, field):
                raise Refusal(f"Client credentials need {field}.", field=field)
    if (kinds := _CREDENTIALS_FOR_AUTH.get(endpoint.auth)) and not endpoint.sealed_credential:
        raise Refusal(f"Enter the {' or '.join(kinds)} for this auth and issuer.", field=kinds[0])


# Checking an RSA key is slow, so callers do it once before they take the global lock.
@lru_cache(maxsize=4)
def signing_algorithm(pem: str) -> str:
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= 2048:
        return "RS256"
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _EC_ALGORITHMS:
        return _EC_ALGORITHMS[key.curve.name]
    problem = "private_key must be PEM with no password: RSA of at least 2048 bits, P-256, P-384 or P-521."
    raise Refusal(problem, field=Credential.PRIVATE_KEY)


def _check_platform_token(endpoint: Endpoint) -> None:
    if endpoint.auth != Auth.WORKLOAD_IDENTITY:
        raise Refusal("platform_token needs the auth workload_identity.", field="platform_token")
    if not endpoint.auth_issuer:
        raise Refusal("The platform's token goes only to an issuer: give auth_issuer.", field="auth_issuer")
    if not settings.HUB_WORKLOAD_TOKEN_FILE:
        raise Refusal("platform_token needs the setting HUB_WORKLOAD_TOKEN_FILE.", field="platform_token")


def _validated_credential(kind: str, text: str) -> str:
    if kind == Credential.CLIENT_SECRET:
        return validators.plain_line(text, kind, most=4096)
    if len(text) > validators.MAX_PEM_BYTES:
        raise Refusal(f"{kind} must be at most 64 KiB.", field=kind)
    if kind == Credential.PRIVATE_KEY:
        signing_algorithm(text)
        return text
    try:
        tls_context("", TlsIdentity(client_pem=text))
    except (ValueError, TypeError, UnsupportedAlgorithm, OSError):
        problem = "client_certificate must be PEM: the certificate, then its own private key with no password."
        raise Refusal(problem, field=kind) from None
    return text
