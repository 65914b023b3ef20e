"""GitHub's API for Apps, on loopback and over TLS.

with GitHub(["acme/web", "acme/plugins"]) as github:
    token = mint_token(github.app, ["acme/web"], {"contents": "read"}, egress)
    assert github.minted[-1].repos == ["acme/web"]
"""

import json
import re
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from plugins.git.github import GitHubApp
from tests.support.certificates import server_tls
from tests.support.loopback import LoopbackServer

_LEVELS = [None, "read", "write"]


@cache
def rsa_key(_name="app"):
    return rsa.generate_private_key(65537, 2048)


def pem_of(key):
    """In the form that GitHub gives out."""
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


@dataclass
class Minted:
    token: str
    repos: list[str]
    permissions: dict[str, str]


class GitHub(LoopbackServer):
    """`repos` are those that the App is installed on, and may be changed later. Each owner has one installation."""

    def __init__(self, repos=(), permissions=None, on_mint=None):
        self.repos = list(repos)
        self.permissions = permissions or {"metadata": "read", "contents": "write", "pull_requests": "write"}
        # Repos whose look-up finds their owner's installation, though it does not cover them.
        self.visible = []
        self.minted, self.revoked = [], []
        # Called with each Minted, for a git host that must accept the token.
        self.on_mint = on_mint or (lambda minted: None)
        self.on_revoke = lambda: None
        self._owners = []
        super().__init__(tls=server_tls())
        self.app_id, self.private_key, self.api_url = "4242", pem_of(rsa_key()), f"{self.origin}/api/v3"
        self.app = GitHubApp(self.app_id, self.private_key, self.api_url)

    def handle(self, visit):
        if (visit.command, visit.path) == ("DELETE", "/api/v3/installation/token"):
            self.revoked.append(visit.headers["Authorization"].removeprefix("Bearer "))
            self.on_revoke()
            return visit.answer(204, b"")
        if not self._is_the_app(visit.headers.get("Authorization", "")):
            return visit.answer(401, {"message": "Bad credentials"})
        request = f"{visit.command} {visit.path}".lower()
        if found := re.fullmatch("get /api/v3/repos/(([^/]+)/[^/]+)/installation", request):
            if found[1] in map(str.lower, self.repos + self.visible):
                self._owners += [] if found[2] in self._owners else [found[2]]
                return visit.answer(200, {"id": self._owners.index(found[2]) + 1})
        elif found := re.fullmatch(r"post /api/v3/app/installations/(\d+)/access_tokens", request):
            return self._mint(visit, self._owners[int(found[1]) - 1], json.loads(visit.body or "{}"))
        return visit.answer(404, {"message": "Not Found"})

    def _is_the_app(self, authorization):
        token, key = authorization.removeprefix("Bearer "), rsa_key().public_key()
        try:
            claims = jwt.decode(token, key, ["RS256"], issuer=self.app_id, options={"require": ["iat", "exp"]})
        except jwt.InvalidTokenError:
            return False
        return claims["exp"] <= time.time() + 600

    def _mint(self, visit, owner, asked):
        covered = [repo for repo in map(str.lower, self.repos) if repo.startswith(f"{owner}/")]
        # Like GitHub, it grants all that it has of whatever is not narrowed.
        repos = [f"{owner}/{name}".lower() for name in asked.get("repositories", [])] or covered
        permissions = asked.get("permissions") or self.permissions
        if not set(repos) <= set(covered):
            return visit.answer(422, {"message": "A repository is missing or out of reach."})
        if any(_LEVELS.index(level) > _LEVELS.index(self.permissions.get(name)) for name, level in permissions.items()):
            return visit.answer(422, {"message": "A permission is not granted."})
        self.minted.append(minted := Minted(f"ghs_{secrets.token_hex(18)}", repos, permissions))
        self.on_mint(minted)
        expiry = f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
        return visit.answer(201, {"token": minted.token, "expires_at": expiry, "permissions": permissions})
