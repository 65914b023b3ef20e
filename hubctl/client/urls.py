"""Normalizes a Hub's URL, which is the key of its stored tokens."""

from __future__ import annotations

from urllib.parse import urlsplit

from hubctl.errors import Failure


def hub_url(text: str) -> str:
    """Returns the Hub's origin, given the address of any of its pages or a bare host name."""
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in ("", "http", "https") or "@" in parts.netloc:
        raise Failure("The Hub's URL must look like https://hub.example.com, without a user name or password.")
    scheme = parts.scheme or ("http" if is_loopback(f"//{parts.netloc}") else "https")
    origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
    return origin if port in (None, {"http": 80, "https": 443}[scheme]) else f"{origin}:{port}"


def is_loopback(url: str) -> bool:
    from formats.urls import origins

    return origins.is_loopback(urlsplit(url).hostname or "")
