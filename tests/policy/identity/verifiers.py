"""Servers and issuers that verify the Hub's identity. The Hub signs with PyJWT, so these use joserfc."""

import base64
import secrets
import ssl
import time
from urllib.parse import unquote

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from tests.support.certificates import server_tls
from tests.support.issuer import OAuthMcpServer
from tests.support.mcp_server import McpServer
from tests.support.node import web

JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
WHO_MAY_USE = {"workspaces": ["acme"], "paths": ["/mcp"], "tools": ["*"]}


def published_keys(hub):
    return web().get(web().get(f"{hub.url}/.well-known/openid-configuration").json()["jwks_uri"]).json()


def verified(token, key, **expected):
    """Its claims, or None."""
    try:
        claims = jwt.decode(token, key, algorithms=["RS256", "ES256"]).claims
        required = {name: {"essential": True, "value": value} for name, value in expected.items()}
        jwt.JWTClaimsRegistry(exp={"essential": True}, **required).validate(claims)
    except (JoseError, ValueError):
        return None
    return claims


def from_the_hub(hub, token, audience):
    return verified(token, KeySet.import_key_set(published_keys(hub)), iss=hub.url, aud=audience)


class TrustsTheHub(McpServer):
    def __init__(self, hub):
        super().__init__(tls=server_tls())
        self.guard = lambda visit: not self.claims(visit) and not visit.answer(401)
        self.hub, self.header = hub, "Authorization"

    def claims(self, request):
        return from_the_hub(self.hub, request.headers.get(self.header, "").removeprefix("Bearer "), self.url)


class WantsACertificate(McpServer):
    def __init__(self, authority):
        context = server_tls()
        context.verify_mode = ssl.CERT_REQUIRED
        authority.configure_trust(context)
        super().__init__(tls=context)
        self.clients = set()
        self.guard = lambda visit: self.clients.add(visit.connection.getpeercert()["subjectAltName"][0][1])


class TakesMachineTokens(OAuthMcpServer):
    """Its issuer gives a token to whomever `identify(visit, form)` names."""

    def __init__(self, identify):
        super().__init__(tls=server_tls())
        self.identify = identify
        self.issuer.before["token"] = self._token

    def _token(self, visit, form):
        if account := self.identify(visit, form):
            token = f"at_{secrets.token_hex(12)}"
            self.issuer.access_tokens[token] = ({"account": account}, time.time() + 600)
            visit.answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": 600})
        else:
            visit.answer(401, {"error": "invalid_client", "error_description": f"Who is {form}?"})
        return True


def basic_credentials(visit):
    pair = base64.b64decode(visit.headers.get("Authorization", "").removeprefix("Basic ")).decode()
    return tuple(map(unquote, pair.split(":")))
