"""Parses URLs and their origins, with the same parser that the Gateway dials with."""

from __future__ import annotations

import ipaddress
import re
import socket
from urllib.parse import unquote

from yarl import URL

from formats.refusal import Refusal

MAX_URL_LENGTH = 2048
_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")
_NUMERIC_LAST_LABEL = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)\.?$")


def parse_url(text: str) -> URL:
    """An http(s) URL with its host as browsers write it. A refusal is a predicate, to follow the URL's name."""
    if not text.lower().startswith(("https://", "http://")):
        raise Refusal("must start with https:// (or http://).")
    if len(text) > MAX_URL_LENGTH:
        raise Refusal(f"must be at most {MAX_URL_LENGTH} characters.")
    # Parsers disagree about where the host of such a URL ends.
    if not text.isprintable() or " " in text or "\\" in text:
        raise Refusal("can't hold spaces, backslashes or control characters.")
    if "#" in text:
        raise Refusal("can't hold a #fragment.")
    if "@" in re.split("[/?]", text.partition("://")[2], maxsplit=1)[0]:
        raise Refusal("can't hold a user name or password.")
    try:
        url = URL(text)
        if url.port == 0:
            raise ValueError
        return url.with_host(_canonical_host(url.raw_host or ""))
    except (ValueError, OSError):
        raise Refusal("must have a valid host and port.") from None


def origin_of(url: str) -> str:
    """Scheme, host and port: lowercase, in ASCII, and without the scheme's default port."""
    return str(parse_url(url).origin())


def host_of(url: str) -> str:
    return parse_url(url).raw_host or ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_under(path: str, prefix: str) -> bool:
    """Whether a path is at or below the prefix, however a server decodes and normalizes the path."""
    decoded = unquote(path)
    if any(trick in decoded for trick in ("..", "\\", "%", ";")):
        return False
    return f"{path}/".startswith(prefix.rstrip("/") + "/")


def _canonical_host(host: str) -> str:
    if ":" in host:
        address = ipaddress.IPv6Address(host)
        if address.scope_id:
            raise ValueError
        return address.compressed
    if len(host) > 253 or not _HOST_NAME.fullmatch(host):
        raise ValueError
    # Browsers and resolvers take 0x7f.1 and 2130706433 for addresses.
    return socket.inet_ntoa(socket.inet_aton(host.rstrip("."))) if _NUMERIC_LAST_LABEL.search(host) else host
