"""Bearer tokens. Only their digests are stored."""

from __future__ import annotations

import hashlib
import secrets


def new_token(prefix: str) -> str:
    # The prefix lets people and secret scanners tell the kinds apart.
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(token: str) -> str:
    # 192 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def bearer_digest(authorization: str) -> str:
    """The digest of the token in an Authorization header, or "", which is no token's."""
    scheme, _, token = authorization.partition(" ")
    return digest(token.strip()) if scheme.lower() == "bearer" else ""
