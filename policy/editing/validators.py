"""Validates what operators enter for Endpoints and tiers.

Each function takes a value and its field's name, and returns the value to store or raises a Refusal.
"""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Callable
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from formats.hosted.origins import is_hosted
from formats.manifests.rules import SCOPE
from formats.refusal import Refusal
from formats.text import quoted_line
from formats.urls.embedded_keys import url_key_problem
from formats.urls.origins import host_of, is_loopback, parse_url
from policy.release_rules.patterns import clean_lines

Cleaner = Callable[[Any, str], Any]

MAX_PEM_BYTES = 64 * 1024
LIMIT_CEILINGS = {"deadline_seconds": 24 * 3600, "calls_per_minute": 1_000_000_000, "max_reply_bytes": 1024**4}


def flag(value: bool, field: str) -> bool:
    return bool(value)


def one_of(*choices: str) -> Cleaner:
    def clean(value: str | None, field: str) -> str:
        if (value or "") not in choices:
            raise Refusal(f"{field} must be one of: {', '.join(filter(None, choices))}.", field=field)
        return value or ""

    return clean


def limit(value: int, field: str) -> int:
    if not 1 <= value <= LIMIT_CEILINGS[field]:
        raise Refusal(f"{field} must be between 1 and {LIMIT_CEILINGS[field]:,}.", field=field)
    return value


def optional_limit(value: int | None, field: str) -> int | None:
    return None if value is None else limit(value, field)


def origin(text: str, field: str = "origin") -> str:
    """The origin of the URL, so that a whole URL may be pasted."""
    if is_hosted(text.strip().lower()):
        raise Refusal("A hosted server gets its Endpoint only when an operator approves its build.", field=field)
    try:
        return str(parse_url(text.strip()).origin())
    except Refusal as refusal:
        raise Refusal(f"The origin {refusal}", field=field) from None


def issuer(text: str, field: str) -> str:
    """An issuer's URL. It is not normalized, because OAuth compares issuers as strings."""
    if not (text := text.strip()):
        return ""
    if problem := url_key_problem(text, random_parts=False):
        raise Refusal(f"The issuer {problem}", field=field)
    try:
        if parse_url(text).scheme != "https" and not is_loopback(host_of(text)):
            raise Refusal("must start with https://.")
    except Refusal as refusal:
        raise Refusal(f"The issuer {quoted_line(text)} {refusal}", field=field) from None
    return text


def issuers(texts: list[str], field: str) -> list[str]:
    return [issuer(text, field) for text in clean_lines(texts, field)]


def pins(texts: list[str], field: str) -> list[str]:
    cleaned = [re.sub("^sha256/{1,2}(?=.{44}$)", "", text) for text in clean_lines(texts, field)]
    for pin in cleaned:
        try:
            raw = base64.b64decode(pin.encode(), validate=True)
        except binascii.Error:
            raw = b""
        if len(raw) != 32:
            raise Refusal(f"{quoted_line(pin)} is not the base64 of a SHA-256 hash (44 characters).", field=field)
    return cleaned


def certificates(text: str, field: str) -> str:
    """The certificates of the PEM text and nothing else, so that a key pasted with them is never stored in clear."""
    if not text.strip():
        return ""
    try:
        found = x509.load_pem_x509_certificates(text.encode()) if len(text) <= MAX_PEM_BYTES else []
    except ValueError:
        found = []
    if not found:
        raise Refusal(f"{field} must be at most 64 KiB of PEM, starting -----BEGIN CERTIFICATE-----.", field=field)
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in found).decode()


def header(text: str, field: str) -> str:
    name = text.strip() or "Authorization"
    # No other header that HTTP or MCP defines can match.
    if not re.fullmatch("authorization|x-[a-z0-9-]{1,100}", name, re.IGNORECASE | re.ASCII):
        raise Refusal(f"{field} must be Authorization, or start with X-, such as X-Hub-Identity.", field=field)
    return name


def scopes(texts: list[str], field: str) -> list[str]:
    cleaned = clean_lines(texts, field)
    if not all(map(SCOPE.match, cleaned)):
        raise Refusal("Each scope must be one word of printable ASCII.", field=field)
    return cleaned


def paths(texts: list[str], field: str) -> list[str]:
    cleaned = clean_lines(texts, field)
    if not all(path.startswith("/") and "*" not in path for path in cleaned):
        raise Refusal("Each path is a prefix that starts with /, such as /mcp. / alone is all of them.", field=field)
    return cleaned


def plain_line(text: str, field: str, *, what: str = "", most: int = 400) -> str:
    """A pasted id or credential, as one line of ASCII. The refusal never repeats the text."""
    line = text.strip()
    if len(line) > most or not (line.isascii() and line.isprintable()):
        raise Refusal(f"{what or field} must be a single line of at most {most} plain (ASCII) characters.", field=field)
    return line
