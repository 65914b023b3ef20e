"""Gives each listed host an address inside the sandbox, where the runner listens for it."""

from __future__ import annotations

import ipaddress
import socket
import struct
from collections.abc import Sequence

from formats.hosted.program import Host
from runner.sandbox.files import HOSTNAME

# Names get addresses from the range for benchmarks, which no real host has. Some clients treat loopback specially.
_FOR_NAMES = ipaddress.ip_network("198.18.0.0/16")
DNS_ADDRESS = "198.19.0.53"
_LOOPBACK = ("127.0.0.1", "::1")

_NEW_ADDRESS, _NEW_ROUTE, _REQUEST_TO_CREATE = 20, 24, 0x401
_LOOPBACK_DEVICE, _NO_DUPLICATE_CHECK = 1, 2
_LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL_ROUTE = 255, 4, 254, 2
_LOCAL_ADDRESS_ATTRIBUTE, _DEVICE_ATTRIBUTE = 2, 4


class Addresses:
    def __init__(self, hosts: Sequence[Host]) -> None:
        literals = {host.name: address for host in hosts if (address := _parsed(host.name))}
        free = (str(each) for each in _FOR_NAMES.hosts() if str(each) not in literals)
        names = sorted({host.name for host in hosts} - {*literals, "localhost"})
        self.of_name = {"localhost": _LOOPBACK[0]} | dict(zip(names, free, strict=False))
        self.listeners: dict[tuple[str, int], Host] = {}
        for host in hosts:
            if host.name == "localhost":
                for each in _LOOPBACK:
                    self.listeners.setdefault((each, host.port), host)
            elif host.name in self.of_name:
                self.listeners[self.of_name[host.name], host.port] = host
            # The egress check refuses these anyway, and a listener on 0.0.0.0 would take the port from other hosts.
            elif not ((address := literals[host.name]).is_unspecified or address.is_multicast):
                self.listeners[str(getattr(address, "ipv4_mapped", None) or address), host.port] = host

    def name_of(self, address: str) -> str:
        return next((name for name, each in self.of_name.items() if each == address), address)

    def files(self) -> dict[str, str]:
        lines = [f"{address} {name}\n" for name, address in self.of_name.items()]
        return {
            "/etc/hosts": "".join([*lines, f"::1 localhost\n127.0.0.1 {HOSTNAME}\n"]),
            "/etc/resolv.conf": f"nameserver {DNS_ADDRESS}\n",
        }

    def routing(self) -> list[bytes]:
        """Netlink messages that make the loopback device, the only one, answer for every listed address."""
        # With every IPv4 address local, an unlisted one is refused by a packet, from which the runner learns of it.
        route = struct.pack("=8BI", socket.AF_INET, 0, 0, 0, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL_ROUTE, 0)
        messages = [_message(_NEW_ROUTE, route, _DEVICE_ATTRIBUTE, struct.pack("=I", _LOOPBACK_DEVICE))]
        # glibc gives IPv4 answers only if the machine has such an address besides 127.0.0.1.
        for address in map(ipaddress.ip_address, {DNS_ADDRESS, *(each for each, _ in self.listeners)} - {*_LOOPBACK}):
            family = socket.AF_INET if address.version == 4 else socket.AF_INET6
            header = struct.pack("=4BI", family, address.max_prefixlen, _NO_DUPLICATE_CHECK, 0, _LOOPBACK_DEVICE)
            messages.append(_message(_NEW_ADDRESS, header, _LOCAL_ADDRESS_ATTRIBUTE, address.packed))
        return messages


def _message(kind: int, header: bytes, attribute: int, value: bytes) -> bytes:
    body = header + struct.pack("=HH", 4 + len(value), attribute) + value
    return struct.pack("=IHHII", 16 + len(body), kind, _REQUEST_TO_CREATE, 0, 0) + body


def _parsed(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
