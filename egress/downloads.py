"""Requests whose redirects we follow ourselves, so that each hop is judged and no redirect's body is read."""

from __future__ import annotations

from urllib.parse import urldefrag, urljoin

from urllib3 import BaseHTTPResponse, PoolManager, Timeout

from egress.pool import MAX_REDIRECTS, USER_AGENT
from formats.refusal import Refusal
from formats.urls.origins import host_of, origin_of, parse_url


def open_url(
    pool: PoolManager, url: str, headers: dict[str, str], timeout: Timeout, body: bytes | None = None
) -> tuple[BaseHTTPResponse, str]:
    """The unread reply, and the URL that gave it. A request with a body is a POST, and is never redirected."""
    first, headers = url, {"User-Agent": USER_AGENT, **headers}
    for _ in range(MAX_REDIRECTS + 1):
        reply = pool.urlopen(
            "GET" if body is None else "POST",
            url,
            body=body,
            headers=headers,
            timeout=timeout,
            redirect=False,
            retries=False,
            preload_content=False,
        )
        location = reply.get_redirect_location()
        if not location or body is not None:
            return reply, url
        reply.close()
        try:
            url = linked_url(url, location)
        except (Refusal, ValueError):
            raise Refusal(f"{host_of(url)} redirects to something that is not a plain https:// URL.") from None
        if origin_of(url) != origin_of(first):
            headers.pop("Authorization", None)
    raise Refusal(f"{host_of(first)} redirects more than {MAX_REDIRECTS} times.")


def linked_url(base: str, link: str) -> str:
    """Where a link or redirect leads. It may leave its origin only for https."""
    url = urldefrag(urljoin(base, link.strip().replace(" ", "%20"))).url
    if parse_url(url).scheme != "https" and origin_of(url) != origin_of(base):
        raise Refusal("must start with https://.")
    return url
