"""The patterns that find a credential in a server's words: whole or in part, as it is or escaped."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote

from formats.credential_detection import looks_random, names_a_credential

# Anything shorter could be an ordinary word of the reply, so it is masked only where it is clearly the credential.
MIN_LENGTH = 8
_LONGEST_SPELLING = len(r"\\\\ud83d\\\\ude00")
# What stands between a header's name and its value when a server prints its request.
_AFTER_A_NAME, _LONGEST_GAP = r"""[\\"':=,\[( ]""", 12
_ESCAPE_LETTERS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_END_OF_WORD = "(?![A-Za-z0-9])"

_AFTER_A_SCHEME = re.compile(r"(?:bearer|basic|token|api-?key|key|bot|oauth) +(\S+)", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_NAMED_PART = re.compile(r"""(?:([\w.-]+)=)?["']?([^\s;,&:?"']+)""")


@dataclass(frozen=True, repr=False)
class Echo:
    # The secret, the text that must stand before and after it, and the header whose name must precede it.
    secret: str
    before: str
    after: str
    header: str
    # Every match holds each of these, and looking for them is many times faster than the pattern.
    anchors: tuple[bytes, ...]
    longest_match: int

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        """Its first group is what to mask. Compiled late, as a cookie may be new in each reply and never echoed."""
        pattern = f"{_spelled(self.before)}({_spelled(self.secret)}){_spelled(self.after)}"
        if self.header:
            name = "[-_]".join(map(re.escape, self.header.split("-")))
            pattern = f"(?i:{name}){_AFTER_A_NAME}{{1,{_LONGEST_GAP}}}{pattern}"
        if len(self.secret) < MIN_LENGTH:
            pattern += _END_OF_WORD
        return re.compile(pattern.encode(errors="replace"))

    def may_be_in(self, data: bytes) -> bool:
        return all(map(data.__contains__, self.anchors))


def echoes_of(secret: str, headers: Mapping[str, str]) -> Iterator[Echo]:
    """`headers` are those that are sent, which show what surrounds a short secret."""
    for part in {secret, *_parts(secret)}:
        if len(part) >= MIN_LENGTH:
            yield _echo(part)
            continue
        for name, text in headers.items():
            before, found, after = text.rpartition(part)
            if found:
                yield _echo(part, before, after) if before or after else _echo(part, header=name)
    for user, password in _basic_pairs(secret):
        if len(password) >= MIN_LENGTH:
            yield _echo(password)
        elif password:
            yield _echo(password, f"{user}:")
        # Some services take the key as the user name, with a filler for a password.
        if len(user) >= MIN_LENGTH and (len(password) <= 1 or looks_random(user)):
            yield _echo(user)


def _parts(secret: str) -> Iterator[str]:
    """What is secret by itself in a value such as `Bearer abc`, a list of cookies, or a URL with a password."""
    if with_scheme := _AFTER_A_SCHEME.fullmatch(secret):
        yield with_scheme[1]
    for password in _URL_PASSWORD.findall(secret):
        yield from (password, unquote(password))
    for name, value in _NAMED_PART.findall(secret):
        if names_a_credential(name) or (len(value) >= MIN_LENGTH and looks_random(value)):
            yield value


def _basic_pairs(secret: str) -> Iterator[tuple[str, str]]:
    encoded = secret.rpartition(" ")[2]
    try:
        decoded = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True).decode()
    except ValueError:
        return
    user, colon, password = decoded.partition(":")
    if colon and decoded.isprintable():
        yield user, password


@lru_cache(maxsize=4096)
def _echo(secret: str, before: str = "", after: str = "", header: str = "") -> Echo:
    words = re.findall("[A-Za-z0-9]+", before + secret + after)
    anchors = tuple(word.encode() for word in sorted(words, key=len, reverse=True)[:3])
    longest = len(before + secret + after) * _LONGEST_SPELLING + len(header) + _LONGEST_GAP
    return Echo(secret, before, after, header, anchors, longest)


def _spelled(text: str) -> str:
    return "".join(map(_spellings, text))


def _spellings(character: str) -> str:
    """As it is, percent-encoded, as an HTML entity, or escaped for JSON, which a tool's text may nest."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    as_json = "".join(rf"\\{{1,4}}u(?i:{unit})" for unit in units)
    percent = "".join(f"%(?i:{byte:02x})" for byte in character.encode(errors="replace"))
    others = r"|\+" if character == " " else "|&#?[A-Za-z0-9]{2,5};" if character in "&<>\"'/+=" else ""
    if letter := _ESCAPE_LETTERS.get(character):
        others = rf"|\\{{1,4}}{letter}"
    return rf"(?:{as_json}|{percent}{others}|\\{{0,3}}{re.escape(character)})"
