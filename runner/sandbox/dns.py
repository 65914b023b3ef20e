"""Answers a sandbox's DNS queries from its listed names alone. No query ever leaves the runner."""

from __future__ import annotations

import re
import socket
import struct
from collections.abc import Mapping

_HEADER_BYTES, _MAX_LABEL, _MAX_NAME = 12, 63, 253
_ANSWER, _NO_SUCH_NAME = 0x8580, 3
_IPV4_QUESTION = struct.pack("!HH", 1, 1)
# Points at the question's name, and gives four bytes that may be kept for an hour.
_IPV4_RECORD = b"\xc0\x0c" + _IPV4_QUESTION + struct.pack("!IH", 3600, 4)


def answer(query: bytes, addresses: Mapping[str, str]) -> tuple[str, bytes]:
    """The name asked for, made safe to show, and the reply. Raises ValueError if that is no query."""
    labels, at = [], _HEADER_BYTES
    while at < len(query) and 0 < query[at] <= _MAX_LABEL:
        labels.append(query[at + 1 : at + 1 + query[at]])
        at += 1 + query[at]
    name = re.sub(rb"[^a-z0-9_.-]", b"?", b".".join(labels).lower()).decode()
    if len(query) < at + 5 or query[at] or query[4:6] != b"\0\1" or not 0 < len(name) <= _MAX_NAME:
        raise ValueError("not a DNS query")
    question = query[_HEADER_BYTES : at + 5]
    has_record = name in addresses and question.endswith(_IPV4_QUESTION)
    header = struct.pack("!5H", _ANSWER if name in addresses else _ANSWER | _NO_SUCH_NAME, 1, has_record, 0, 0)
    record = _IPV4_RECORD + socket.inet_aton(addresses[name]) if has_record else b""
    return name, query[:2] + header + question + record
