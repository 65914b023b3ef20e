"""Classic BPF programs for the kernel: the system calls that a sandbox may not make, and the packets that we read."""

from __future__ import annotations

import errno
import socket
import struct

_LOAD_WORD, _LOAD_WORD_AT_X, _LOAD_BYTE_AT_X, _X_IS_IP_HEADER_LENGTH = 0x20, 0x40, 0x50, 0xB1
_IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x15, 0x35, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_X32_CALLS = 0x40000000
_NETLINK = 16

# The kernel's name for each architecture, and its column in the tables below.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_SOCKET = (41, 198)
# These fail as on a kernel that lacks them, so that programs fall back to something else.
_MISSING_CALLS = {
    # They hold memory that belongs to no process, which the watcher would miss.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # Keyrings are shared with the runner's user.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # No server needs these parts of the kernel, and exploits often do.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "syslog": (103, 116),
}
# Some other families, such as a virtual machine's vsock, reach outside the network namespace.
_SOCKET_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _NETLINK)


def system_call_filter(machine: str) -> bytes:
    architecture, column = ARCHITECTURES[machine]
    missing, allow = _step(_RETURN, _FAIL_WITH | errno.ENOSYS), _step(_RETURN, _ALLOW)
    # Calls of another architecture have other numbers, so none is allowed.
    steps = [_step(_LOAD_WORD, 4), _step(_IF_EQUAL, architecture, skip_if_so=1), missing]
    steps += [_step(_LOAD_WORD, 0), _step(_IF_AT_LEAST, _X32_CALLS, skip_if_not=1), missing]
    for numbers in _MISSING_CALLS.values():
        steps += [_step(_IF_EQUAL, numbers[column], skip_if_not=1), missing]
    steps += [_step(_IF_EQUAL, _SOCKET[column], skip_if_so=1), allow, _step(_LOAD_WORD, 16)]
    for family in _SOCKET_FAMILIES:
        steps += [_step(_IF_EQUAL, family, skip_if_not=1), allow]
    return b"".join([*steps, _step(_RETURN, _FAIL_WITH | errno.EAFNOSUPPORT)])


def refusal_filter() -> bytes:
    """Keeps the packet by which TCP refuses a connection: the flags RST and ACK, with sequence number 0."""
    steps = [_step(_X_IS_IP_HEADER_LENGTH, 0)]
    steps += [_step(_LOAD_BYTE_AT_X, 13), _step(_IF_EQUAL, 0x14, skip_if_not=3)]
    steps += [_step(_LOAD_WORD_AT_X, 4), _step(_IF_EQUAL, 0, skip_if_not=1)]
    return b"".join([*steps, _step(_RETURN, 128), _step(_RETURN, 0)])


def _step(operation: int, value: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_so, skip_if_not, value)
