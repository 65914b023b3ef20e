"""Mints a GitHub App's installation tokens, each for named repos and permissions only."""

from __future__ import annotations

import json
import re
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from core.network_waits import waiting_for
from egress.check import AddressForbidden, Egress
from egress.fetch import FetchFailed, ReplyTooLarge, fetch
from formats.refusal import Refusal
from formats.text import quoted_line
from formats.urls.origins import is_loopback, origin_of, parse_url
from policy.failures.connection_failures import denial_for_error

# GitHub's own limit for one token.
MAX_REPOS = 500
# A token's reply describes each of its repos.
MAX_REPLY_BYTES = 10 * 1024 * 1024
TIMEOUT_SECONDS = 15
_REPO = re.compile(r"[A-Za-z0-9_-]{1,100}/(?!\.\.?$)[A-Za-z0-9._-]{1,100}")
_TOKEN = re.compile(r"[!-~]{1,4096}")


@dataclass(frozen=True)
class GitHubApp:
    # The App's id, or its client id.
    app_id: str
    private_key: str = field(repr=False)
    # For GitHub Enterprise Server, https://HOST/api/v3.
    api_url: str = "https://api.github.com"


@dataclass(frozen=True)
class Token:
    token: str = field(repr=False)
    expires_at: datetime
    repos: list[str]
    # GitHub makes every token for an hour, but ends one that is sent here with DELETE.
    revoke_url: str


class NotCovered(Refusal):
    def __init__(self, repo: str, why: str = "") -> None:
        why = why or "it does not exist or is not covered by this tenant's GitHub App installation"
        super().__init__(f"repository access cannot be restricted to {quoted_line(repo)}: {why}")
        self.repo = repo


def mint_token(app: GitHubApp, repos: list[str], permissions: dict[str, str], egress: Egress) -> Token:
    """`repos` are `owner/name`, all of one owner. The permissions hold for each of them."""
    # For an empty list, GitHub grants everything that the App has.
    if not (1 <= len(repos) <= MAX_REPOS and permissions):
        raise Refusal(f"A GitHub token needs 1 to {MAX_REPOS} repos, and at least one permission.")
    owner = repos[0].partition("/")[0]
    api = _Api(app, egress)
    installations = []
    for repo in repos:
        if not _REPO.fullmatch(repo):
            raise NotCovered(repo, "it is not a GitHub repo's owner/name")
        installations.append(api.installation_of(repo))
        if repo.partition("/")[0].lower() != owner.lower():
            raise NotCovered(repo, f"one token covers one owner's repos, and this one is for {owner}")
    if token := api.mint(installations[0], repos, permissions):
        return token
    # GitHub says neither which repo it refused nor, reliably, whether it was a repo at all.
    for repo in repos:
        if not api.mint(installations[0], [repo], {"metadata": "read"}):
            raise NotCovered(repo)
    asked = ", ".join(f"{name}: {level}" for name, level in permissions.items())
    raise Refusal(f"The GitHub App's installation for {owner} does not have these permissions: {quoted_line(asked)}.")


def signing_key(private_key: str) -> RSAPrivateKey:
    """The App's key, parsed. Forms call this too, to refuse a bad key when it is entered."""
    try:
        # A key kept in an environment variable often has its line breaks spelled out.
        key = load_pem_private_key(private_key.replace("\\n", "\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise Refusal("The GitHub App's private key must be the whole .pem file that GitHub made.", field="private_key")
    return key


class _Api:
    """GitHub's API, called as the App. No refusal quotes GitHub's reply, which may hold a token."""

    def __init__(self, app: GitHubApp, egress: Egress) -> None:
        self._url, self._egress = checked_api_url(app.api_url), egress
        now = int(time.time())
        # GitHub takes ten minutes at most, by its own clock.
        claims = {"iss": app.app_id.strip(), "iat": now - 60, "exp": now + 8 * 60}
        self._headers = {
            "Authorization": f"Bearer {jwt.encode(claims, signing_key(app.private_key), 'RS256')}",
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
        }

    def installation_of(self, repo: str) -> int:
        status, reply = self._ask(f"/repos/{repo}/installation")
        # 301 is a repo that has moved, and whoever granted this name did not grant the new one.
        if status in (301, 404):
            raise NotCovered(repo)
        match status, reply:
            case 200, {"id": int(installation)}:
                return installation
        raise self._unexpected(status)

    def mint(self, installation: int, repos: list[str], permissions: dict[str, str]) -> Token | None:
        """None if the installation lacks one of the repos or permissions."""
        names = list(dict.fromkeys(repo.partition("/")[2].lower() for repo in repos))
        asked = {"repositories": names, "permissions": permissions}
        status, reply = self._ask(f"/app/installations/{installation}/access_tokens", asked)
        match status, reply:
            case 422, _:
                return None
            case 201, {"token": str(token), "expires_at": str(expiry)} if _TOKEN.fullmatch(token):
                try:
                    expires_at = datetime.strptime(expiry, "%Y-%m-%dT%H:%M:%S%z")
                    return Token(token, expires_at, repos, f"{self._url}/installation/token")
                except ValueError:
                    pass
        raise self._unexpected(status)

    def _ask(self, path: str, body: object = None) -> tuple[int, Any]:
        """The status and the JSON of a GET, or of a POST if there is a body."""
        try:
            with waiting_for(origin_of(self._url)):
                reply = fetch(
                    self._url + path,
                    self._egress,
                    purpose="GitHub App",
                    seconds=TIMEOUT_SECONDS,
                    max_bytes=MAX_REPLY_BYTES,
                    headers=self._headers,
                    body=None if body is None else json.dumps(body).encode(),
                )
        except ReplyTooLarge:
            raise
        except (FetchFailed, AddressForbidden) as error:
            raise Refusal(str(denial_for_error(origin_of(self._url), error))) from None
        try:
            return reply.status, json.loads(reply.body)
        except (ValueError, RecursionError):
            return reply.status, None

    def _unexpected(self, status: int) -> Refusal:
        origin = origin_of(self._url)
        if status == 401:
            return Refusal(f"{origin} refused the GitHub App: check its id, its private key and the Hub's clock.")
        if status in (403, 429):
            return Refusal(f"{origin} answered with HTTP {status}: the App is suspended, or past its rate limit.")
        return Refusal(f"{origin} answered with HTTP {status}, and not as GitHub's API does.")


def checked_api_url(text: str) -> str:
    try:
        url = parse_url(text.strip())
    except Refusal as refusal:
        raise Refusal(f"The GitHub API's URL {refusal}", field="api_url") from None
    if url.scheme != "https" and not is_loopback(url.raw_host or ""):
        raise Refusal("The GitHub API's URL must start with https://.", field="api_url")
    return str(url.with_query(None)).rstrip("/")
