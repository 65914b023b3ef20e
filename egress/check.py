"""The egress check, which judges each address before it is dialled, and the dialling itself."""

from __future__ import annotations

import ipaddress
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network

from egress.tls import TlsIdentity
from formats.urls.addresses import Address, is_never_dialled, is_public, unwrapped

USER_AGENT = "mcp-team-hub"
CONNECT_SECONDS = 10


class AddressForbidden(Exception):
    """Not an OSError, so that no client takes it for a network fault and tries again."""


@dataclass(frozen=True)
class Egress:
    """Where one client may connect, and whom it must find there."""

    allow: tuple[str, ...] = ()
    ca_bundle: str = ""
    # For an Endpoint's own traffic: the only origin it may use, and what the Endpoint adds.
    origin: str = ""
    private: bool = False
    identity: TlsIdentity = field(default_factory=TlsIdentity)

    def __hash__(self) -> int:
        # Every Gateway call looks its pool up by this hash, and the origin alone tells most pools apart.
        return hash(self.origin)

    def check(self, host: str, dialled: str) -> None:
        """Raises `AddressForbidden` unless `dialled`, an IP address of `host`, may be connected to."""
        address = unwrapped(ipaddress.ip_address(dialled.partition("%")[0]))
        where = host if host == str(address) else f"{host} ({address})"
        if is_never_dialled(address):
            raise AddressForbidden(f"{where} is a link-local, metadata or special address, which the Hub never dials")
        if not (is_public(address) or self.private or self._allows(host, address)):
            raise AddressForbidden(f"{where} is not a public address, and HUB_EGRESS_ALLOW does not list it")

    def resolve(self, host: str, port: int) -> list[str]:
        """The host's permitted addresses. Dial these, never the name: its next answer may differ."""
        try:
            answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise socket.gaierror(socket.EAI_NONAME, "That is no host name") from None
        permitted, forbidden = [], []
        for *_, socket_address in answers:
            try:
                self.check(host, str(socket_address[0]))
                permitted.append(str(socket_address[0]))
            except AddressForbidden as refusal:
                forbidden.append(refusal)
        if not permitted:
            raise forbidden[0]
        return permitted

    def connect(self, host: str, port: int, seconds: float) -> socket.socket:
        """Makes every connection but aiohttp's: those of `fetch`, of the MCP SDK and of allauth."""
        deadline = time.monotonic() + seconds
        *others, last = self.resolve(host, port)
        for address in others:
            # Half of the time that is left, so that an address which drops packets leaves the next one its turn.
            with suppress(OSError):
                return _open_socket(address, port, seconds_until(deadline) / 2)
        return _open_socket(last, port, seconds_until(deadline))

    def _allows(self, host: str, address: Address) -> bool:
        for entry in self.allow:
            try:
                if address in ip_network(entry, strict=False):
                    return True
            except ValueError:
                if entry.lower().rstrip(".") == host.lower().rstrip("."):
                    return True
        return False


def seconds_until(deadline: float) -> float:
    """Raises TimeoutError once the deadline, in `time.monotonic()`, has passed."""
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _open_socket(address: str, port: int, seconds: float) -> socket.socket:
    connection = socket.create_connection((address, port), seconds)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
