"""Finds the hosts that a program's arguments and environment name, to propose them as its network."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence

from formats.hosted.program import DEFAULT_PORT, Host
from formats.hosted.values.value_kinds import MAX_JUDGED_LENGTH, is_a_placeholder, with_defaults
from formats.urls.embedded_keys import has_a_random_key

# By a URL's scheme, or by how a variable's name starts. A longer name comes before one that it starts with.
_PORTS = {
    "https": 443, "http": 80, "wss": 443, "ws": 80, "postgres": 5432, "pg": 5432, "mysql": 3306, "mariadb": 3306,
    "mongo": 27017, "redis": 6379, "mssql": 1433, "sqlserver": 1433, "oracle": 1521, "amqps": 5671, "amqp": 5672,
    "bolt": 7687, "neo4j": 7687, "ldaps": 636, "ldap": 389, "ssh": 22, "sftp": 22, "imap": 993, "smtp": 587,
}  # fmt: skip
_URL = re.compile(r"(?<![\w+.-])(?P<scheme>[A-Za-z][\w+.-]{0,30})://(?P<authority>[^/?#\s\"']*+)(?P<rest>[^\s\"']*+)")
_HOST = re.compile(r"(?P<name>[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?|\[[0-9a-f:]+\])(?:[:,](?P<port>\d{1,5}))?")
_NAMES_A_HOST = re.compile(r"(?P<prefix>.*?)(?:host(?:name)?|(?<![a-z])server|data source)")
_LISTENS = re.compile("bind|listen|http.?host|mcp.?host")
_PAIR = re.compile(r"(?:^|[; ])(host|server|data source|port) ?= ?(?:tcp:)?([^; ]+)", re.IGNORECASE)
# What READMEs write where the reader's own host belongs.
_EXAMPLE = re.compile(r"(?:.*\.)?example\.(?:com|org|net)|(?:my|db)?[-_]?(?:host|hostname|server)|0\.0\.0\.0|::")


def hosts_named(args: Sequence[str], env: Mapping[str, str]) -> list[Host]:
    flags = [
        each.partition("=")[::2] if each.startswith("--") else (before if before.startswith("-") else "", each)
        for before, each in zip(["", *args], args, strict=False)
    ]
    pairs = [(name.lower(), with_defaults(value[:MAX_JUDGED_LENGTH])) for name, value in [*env.items(), *flags]]
    found = [*_of_pairs(dict(pairs))]
    for _, value in pairs:
        found += _of_urls(value)
        if "://" not in value:
            # Only SQL Server's connection strings say Server or Data Source.
            parts = _PAIR.findall(value)
            prefix = "pg" if any(name.lower() == "host" for name, _ in parts) else "mssql"
            found += _of_pairs({f"{prefix}_{name.lower()}": part for name, part in parts})
    return sorted(set(filter(None, found)))


def _of_pairs(values: Mapping[str, str]) -> Iterator[Host | None]:
    """As in PGHOST with PGPORT, and --host with --port."""
    for name, value in values.items():
        if (found := _NAMES_A_HOST.fullmatch(name)) and not _LISTENS.search(name):
            port = values.get(f"{found['prefix']}port", "")
            usual = _usual_port(name.lstrip("-")) or DEFAULT_PORT
            if name.endswith("host") or "." in value or "," in value or port:
                yield _host(value, int(port) if re.fullmatch("[0-9]{1,5}", port) else usual)


def _of_urls(text: str) -> Iterator[Host | None]:
    for url in _URL.finditer(text):
        # With a / or # in a password, what looks like the host is a part of that password.
        is_unclear = "@" in url["rest"] and (":" in url["authority"] or "@" in url["authority"])
        # The hosts behind an SRV record are not known until it is looked up.
        if not is_unclear and not url["scheme"].endswith("+srv"):
            listed = url["authority"].rpartition("@")[2].partition(";")[0].split(",")
            yield from (_host(each, _usual_port(url["scheme"].lower())) for each in listed)


def _usual_port(name: str) -> int:
    return next((port for start, port in _PORTS.items() if name.startswith(start)), 0)


def _host(text: str, usual_port: int) -> Host | None:
    found = _HOST.fullmatch(text.strip().lower())
    if not found or is_a_placeholder(text) or has_a_random_key(text):
        return None
    name, port = found["name"].strip("[]"), int(found["port"] or usual_port)
    if re.fullmatch(r"[\d.]+|.*:.*", name):
        try:
            name = str(ipaddress.ip_address(name))
        except ValueError:
            return None
    return Host(name, port) if 0 < port < 65536 and ".." not in name and not _EXAMPLE.fullmatch(name) else None
