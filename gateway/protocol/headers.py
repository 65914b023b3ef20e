"""The headers that cross the Gateway. Only listed ones do, either way, so no cookie or challenge does."""

from __future__ import annotations

import base64
import hashlib
import hmac
import os
from collections.abc import Iterable
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from yarl import URL

from formats.refusal import Refusal
from formats.urls.origins import host_of, is_loopback, origin_of
from gateway.protocol.messages import HEADER_MISMATCH, BadRequest
from policy.masking import Mask

RawHeaders = list[tuple[bytes, bytes]]

SESSION_ID = "mcp-session-id"
_TO_SERVER = frozenset([b"accept", b"content-type", b"last-event-id"])
_TO_CALLER = frozenset([b"allow", b"retry-after"])
_ON_EVERY_REPLY = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_NONCE_BYTES = 12
_NOT_THIS_SESSIONS = "This Mcp-Session-Id is another Session's or Revision's: initialize again."


class SessionIds:
    """Ties a server's Mcp-Session-Id to one Session at one Revision, with nothing to store.

    An id is signed, and ends in a dot and its signature. One that carries cookies is sealed, and has no dot.
    """

    __slots__ = ("_key",)

    def __init__(self, *owner: object) -> None:
        self._key = hmac.digest(settings.SECRET_KEY.encode(), f"mcp session {owner}".encode(), "sha256")

    def signed(self, server_id: str) -> str:
        return f"{server_id}.{hashlib.blake2b(server_id.encode(), key=self._key, digest_size=16).hexdigest()}"

    def channel(self, server_id: str) -> str:
        """A name for this MCP session's streams that every process works out alike."""
        return hashlib.blake2b(server_id.encode(), key=self._key, digest_size=16, person=b"channel").hexdigest()

    def verified(self, signed: str) -> str:
        server_id = signed.rpartition(".")[0]
        if not hmac.compare_digest(self.signed(server_id), signed):
            raise BadRequest(_NOT_THIS_SESSIONS, 404)
        return server_id

    def name(self, handed_out: str) -> str:
        """A name for an id that has been verified or is sealed, which no other Session's id has."""
        return handed_out.rpartition(".")[2] if "." in handed_out else self.channel(handed_out)

    def digest(self, secret: str) -> str:
        """Tells one secret from another, and is of no use for guessing it."""
        return hashlib.blake2b(secret.encode(), key=self._key, digest_size=8, person=b"digest").hexdigest()

    def sealed(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return base64.urlsafe_b64encode(nonce + self._cipher().encrypt(nonce, text.encode(), None)).decode().rstrip("=")

    def unsealed(self, sealed: str) -> str:
        try:
            data = base64.urlsafe_b64decode(sealed + "==")
            return self._cipher().decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None).decode()
        except (InvalidTag, ValueError):
            raise BadRequest(_NOT_THIS_SESSIONS, 404) from None

    def _cipher(self) -> AESGCM:
        return AESGCM(hashlib.blake2b(key=self._key, digest_size=32, person=b"sealing").digest())


def authorization(raw: Iterable[tuple[bytes, bytes]]) -> str:
    for name, value in raw:
        if name == b"authorization":
            return value.decode("latin-1")
    return ""


def accepts_events(accept: str) -> bool:
    accept = accept.lower()
    return not accept or "text/event-stream" in accept or "text/*" in accept or "*/*" in accept


def to_server(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    """The caller's headers that go on to the server."""
    kept: dict[str, str] = {}
    for name, value in raw:
        # Some servers read _ as -, which would let a second Mcp-Session-Id past its check.
        if name in _TO_SERVER or (name.startswith(b"mcp-") and (b"_" not in name or name.startswith(b"mcp-param-"))):
            key = name.decode()
            if not value.isascii() or (key in kept and key != "accept"):
                raise BadRequest(f"The {key} header is repeated, or is not ASCII.", rpc_code=HEADER_MISMATCH)
            text = value.decode().strip(" \t")
            kept[key] = f"{kept[key]}, {text}" if key in kept else text
        elif name == b"content-encoding" and value != b"identity":
            raise BadRequest("The Gateway takes no compressed requests.", 415)
        elif name == b"origin":
            _check_origin(value.decode("latin-1"))
    return kept


def to_caller(raw: Iterable[tuple[bytes, bytes]], session_ids: SessionIds, mask: Mask) -> RawHeaders:
    """The server's headers that go back to the caller, but for its Content-Type."""
    kept = _ON_EVERY_REPLY.copy()
    for name, value in raw:
        name = name.lower()
        if (
            (name in _TO_CALLER or name.startswith(b"mcp-"))
            and value.isascii()
            and (text := mask.plain(value).decode()).isprintable()
        ):
            kept.append((name, (session_ids.signed(text) if name == b"mcp-session-id" else text).encode()))
    return kept


def own(*headers: tuple[bytes, bytes]) -> RawHeaders:
    """The headers of a reply that the Gateway makes itself."""
    return [*_ON_EVERY_REPLY, *headers]


@lru_cache(maxsize=4096)
def dialled_url(url: str) -> URL:
    """The origin that policy judged, with the path and query as the manifest spells them."""
    as_written = URL(url, encoded=url.isascii())
    return URL(origin_of(url) + as_written.raw_path_qs, encoded=True)


def _check_origin(origin: str) -> None:
    """A web page elsewhere must not reach the Gateway through a browser."""
    hub = settings.HUB_PUBLIC_URL
    try:
        if origin_of(origin) == origin_of(hub) or (is_loopback(host_of(hub)) and is_loopback(host_of(origin))):
            return
    except Refusal:
        pass
    raise BadRequest("The Gateway takes no requests from web pages of other origins.", 403)
