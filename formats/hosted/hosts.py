"""Reads the hosts that a hosted server may reach, as people type them."""

from __future__ import annotations

import ipaddress
import re
from contextlib import suppress

from formats.hosted.program import DEFAULT_PORT, Host
from formats.refusal import Refusal
from formats.urls.addresses import is_never_dialled
from formats.urls.origins import MAX_URL_LENGTH, parse_url

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?:[^/?#]*@)?(?P<authority>[^/?#]*).*")
_AUTHORITY = re.compile(r"(?P<name>\[[^\]]*\]|[^:/?#@\[\]]+)(?::(?P<port>[0-9]{1,5}))?/?")
_PORTS_BY_SCHEME = {
    "http": 80,
    "https": 443,
    "ws": 80,
    "wss": 443,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "redis": 6379,
    "rediss": 6379,
    "mongodb": 27017,
}
# Names are judged by their addresses when they are dialled. These are refused early, since they are known.
_METADATA_NAMES = ("metadata.google.internal", "metadata.goog", "instance-data.ec2.internal")
_NOT_A_HOST = "must be a name or an address, with a port unless that is 443, such as db.internal:5432."


def parse_host(text: str) -> Host:
    """Of a URL, only the host and port are kept. A refusal is a predicate, which never quotes the text."""
    text, port = text.strip(), DEFAULT_PORT
    if len(text) > MAX_URL_LENGTH:
        raise Refusal(_NOT_A_HOST)
    if url := _URL.fullmatch(text):
        text, port = url["authority"], _PORTS_BY_SCHEME.get(url["scheme"].lower(), 0)
    if "*" in text:
        raise Refusal("can't be a pattern: list each name by itself.")
    with suppress(ValueError):
        text = f"[{ipaddress.IPv6Address(text)}]"
    if not (found := _AUTHORITY.fullmatch(text)):
        raise Refusal(_NOT_A_HOST)
    port = int(found["port"] or port)
    if not 1 <= port <= 65535:
        raise Refusal("must have a port from 1 to 65535.")
    name = _canonical_name(found["name"])
    if _is_never_dialled(name):
        raise Refusal("is a link-local, metadata or special address, which a hosted server may never reach.")
    return Host(name, port)


def _canonical_name(name: str) -> str:
    try:
        name = (parse_url(f"https://{name}").raw_host or "").rstrip(".")
    except Refusal:
        raise Refusal(_NOT_A_HOST) from None
    if name.startswith("-"):
        raise Refusal(_NOT_A_HOST)
    return str(ipaddress.IPv6Address(name).ipv4_mapped or name) if ":" in name else name


def _is_never_dialled(name: str) -> bool:
    try:
        return is_never_dialled(ipaddress.ip_address(name))
    except ValueError:
        return name in _METADATA_NAMES
