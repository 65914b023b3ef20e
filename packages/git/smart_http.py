"""Git's smart HTTP, through the egress check and under a cap on the bytes read. Runs in the child process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, TypeVar

from dulwich.client import AbstractHttpGitClient
from urllib3 import Timeout
from urllib3.exceptions import HTTPError

from egress.check import AddressForbidden, Egress
from egress.downloads import open_url
from egress.pool import pool_manager
from formats.refusal import Refusal
from formats.urls.origins import host_of, origin_of
from policy.connection_failures import why_unreachable

MEGABYTE = 1024 * 1024
CONNECT_SECONDS = 10
T = TypeVar("T")


@dataclass(frozen=True)
class Remote:
    """A repo, and the terms on which it is fetched."""

    url: str
    egress: Egress
    max_bytes: int
    seconds: float
    # Sent to the URL's own origin only.
    authorization: str = field(default="", repr=False)
    # Ends the refusal for a repo that asks for a sign-in when the Hub has none to give.
    if_private: str = "the Hub reads only public repos"


class _NoRepoHere(Exception):
    def __init__(self, *, wants_sign_in: bool) -> None:
        self.wants_sign_in = wants_sign_in


class GitClient(AbstractHttpGitClient):
    def __init__(self, remote: Remote) -> None:
        super().__init__(remote.url, thin_packs=False, quiet=True)
        self._remote = remote
        self._pool = pool_manager(remote.egress)
        self._bytes_left = remote.max_bytes

    def at_either_spelling(self, ask: Callable[[str], T]) -> T:
        """Some hosts serve only /x, and some only /x.git."""
        url, wants_sign_in = self._remote.url, False
        for spelling in (url, f"{url}.git"):
            try:
                return ask(spelling)
            except _NoRepoHere as answer:
                wants_sign_in |= answer.wants_sign_in
        if not wants_sign_in:
            raise Refusal(f"There is no git repo at {url}.", field="url")
        if self._remote.authorization:
            raise Refusal(f"{host_of(url)} refused the Hub's credentials for {url}.", field="url")
        # GitHub asks for a sign-in in both cases, so as not to give away which repos exist.
        raise Refusal(f"{url} is private, or doesn't exist: {self._remote.if_private}.", field="url")

    def _http_request(
        self,
        url: str,
        headers: dict[str, str] | None = None,
        data: bytes | Iterator[bytes] | None = None,
        raise_for_status: bool = True,
    ) -> tuple[Any, Callable[[int], bytes]]:
        headers = dict(headers or {})
        if self._remote.authorization and origin_of(url) == origin_of(self._remote.url):
            headers["Authorization"] = self._remote.authorization
        body = data if data is None or isinstance(data, bytes) else b"".join(data)
        with _network_faults_refused(url):
            reply, final_url = open_url(self._pool, url, headers, Timeout(connect=CONNECT_SECONDS, read=None), body)
        content_type = reply.headers.get("Content-Type", "")
        # Anything else would send dulwich on to the dumb protocol, which has no shallow fetch.
        if reply.status != 200 or not content_type.startswith("application/x-git-"):
            reply.close()
            if reply.status in (200, 401, 403, 404, 410):
                raise _NoRepoHere(wants_sign_in=reply.status in (401, 403))
            raise Refusal(f"{host_of(final_url)} answered with HTTP {reply.status}.", field="url")

        def read(size: int) -> bytes:
            with _network_faults_refused(url):
                piece = reply.read(min(size, self._bytes_left + 1))
            self._bytes_left -= len(piece)
            if self._bytes_left < 0:
                raise Refusal(f"The repo is larger than {self._remote.max_bytes / MEGABYTE:g} MB at that ref.")
            return piece

        moved_to = "" if final_url == url else final_url
        return SimpleNamespace(content_type=content_type, redirect_location=moved_to, close=reply.close), read


@contextmanager
def _network_faults_refused(url: str) -> Iterator[None]:
    try:
        yield
    except AddressForbidden as forbidden:
        raise Refusal(f"The Hub may not fetch this repo: {forbidden}.", field="url") from None
    except (HTTPError, OSError) as error:
        raise Refusal(f"{host_of(url)} could not be reached: {why_unreachable(error)}.", field="url") from None
