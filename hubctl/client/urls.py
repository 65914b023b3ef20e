"""A Hub's URL, in one spelling, since stored tokens are looked up by it."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

from hubctl.errors import Failure


def hub_url(text: str) -> str:
    """Any page's address will do, and so will a bare host name."""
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
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
