"""Gets the bearer token with which the Hub proves its own identity to an Endpoint. mTLS needs none."""

from __future__ import annotations

import secrets
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

import jwt
from mcp.client.oauth import OAuthError, RegisteredClient, ServerSettings, client_credentials
from mcp.shared.auth import JWT_BEARER_GRANT_TYPE

from policy.failures.denial import Denial
from policy.identity.endpoint_credentials import signing_algorithm
from policy.identity.oauth_steps import (
    denial_code_for,
    describe_oauth_error,
    renew_at,
    run_oauth_step,
    step_context,
    steps,
)
from policy.identity.platform_token import read_platform_token
from policy.identity.workload_tokens import TOKEN_SECONDS, Caller, identity_token
from policy.models import Endpoint


@dataclass(frozen=True)
class Bearer:
    token: str = field(repr=False)
    renew_at: float


@dataclass
class _CachedBearer:
    lock: threading.Lock = field(default_factory=threading.Lock)
    configuration: object = None
    bearer: Bearer | None = None


# Client credentials and the platform's token name no caller, so a process's Sessions share one token for each URL.
_cache: dict[str, _CachedBearer] = defaultdict(_CachedBearer)


def hub_bearer(endpoint: Endpoint, url: str, caller: Caller, rejected: str | None = None) -> Bearer | None:
    """None if the Endpoint's auth uses no token. A cached token is replaced if it is due, or is the `rejected` one."""
    if endpoint.auth == Endpoint.Auth.WORKLOAD_IDENTITY and not endpoint.platform_token:
        if endpoint.auth_issuer:
            assertion = identity_token(caller, endpoint.auth_issuer)
            return _request_token(endpoint, url, grant_type=JWT_BEARER_GRANT_TYPE, assertion=assertion)
        return Bearer(identity_token(caller, url), time.time() + TOKEN_SECONDS / 2)
    if endpoint.auth not in (Endpoint.Auth.WORKLOAD_IDENTITY, Endpoint.Auth.CLIENT_CREDENTIALS):
        return None
    cached = _cache[url]
    sealed = bytes(endpoint.sealed_credential or b"")
    configuration = (endpoint.auth_issuer, endpoint.client_id, endpoint.auth_scopes, sealed)
    with cached.lock:
        bearer = cached.bearer if cached.configuration == configuration else None
        if bearer is None or bearer.token == rejected or time.time() >= bearer.renew_at:
            bearer = _request_token(endpoint, url, **_grant_without_caller(endpoint))
            cached.configuration, cached.bearer = configuration, bearer
        return bearer


def _grant_without_caller(endpoint: Endpoint) -> dict[str, str]:
    if endpoint.platform_token:
        return {"grant_type": JWT_BEARER_GRANT_TYPE, "assertion": read_platform_token()}
    return {"grant_type": "client_credentials"}


def _request_token(endpoint: Endpoint, url: str, **grant: str) -> Bearer:
    """Asks the issuer that the operator entered for a token, whatever issuer the server names."""
    client = _client(endpoint)
    settings = ServerSettings(
        issuer=endpoint.auth_issuer,
        client=client,
        # Any grant here tells the SDK that no person is involved, which makes it stricter about the resource.
        grant=client_credentials,
        scopes=endpoint.auth_scopes,
        allow_insecure_http=endpoint.plain_http,
    )
    context = step_context(url, endpoint.egress(), settings)
    try:
        discovery = run_oauth_step(steps.discover, context)
        tokens = run_oauth_step(steps.request_tokens, context, discovery, client, endpoint.auth_scopes, **grant)
    except OAuthError as error:
        said = describe_oauth_error(error, [grant.get("assertion"), client.client_secret if client else None])
        raise Denial(
            denial_code_for(error), f"{endpoint.auth_issuer} gave the Hub no token for {endpoint}: {said}"
        ) from None
    return Bearer(tokens.access_token, renew_at(tokens))


def _client(endpoint: Endpoint) -> RegisteredClient | None:
    if not endpoint.client_id:
        return None
    credential, client_id = endpoint.open_credential(), endpoint.client_id
    if endpoint.credential != Endpoint.Credential.PRIVATE_KEY:
        return RegisteredClient(issuer=endpoint.auth_issuer, client_id=client_id, client_secret=credential or None)

    async def private_key_jwt(audience: str) -> str:
        now = int(time.time())
        claims = {"iss": client_id, "sub": client_id, "aud": audience, "iat": now, "exp": now + 60}
        return jwt.encode(claims | {"jti": secrets.token_hex(16)}, credential, signing_algorithm(credential))

    return RegisteredClient(issuer=endpoint.auth_issuer, client_id=client_id, assertion_provider=private_key_jwt)
