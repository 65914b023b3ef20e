"""Seals secrets with AES-GCM, each bound to the place it was entered for.

Each secret has a key of its own, stored with it and wrapped by a vault key:

    vault key's id | wrapped key | nonce | ciphertext

So changing the vault key needs neither the secret nor its place. Keep sealed bytes in a BinaryField whose name
holds "sealed": that is how `core.vault.key_rotation` finds them.
"""

from __future__ import annotations

import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from django.conf import settings
from django.db.models import BinaryField, Value
from django.db.models.functions import Substr
from django.db.models.lookups import Exact

KEY_ID_BYTES = 4
_WRAPPING_BYTES = KEY_ID_BYTES + 40
_NONCE_BYTES = 12


class Unopenable(Exception):
    """The vault lacks the key, or the secret was sealed for another place."""


def seal(secret: str, place: Sequence[str]) -> bytes:
    own_key, nonce = AESGCM.generate_key(256), os.urandom(_NONCE_BYTES)
    return _wrap_own_key(own_key) + nonce + AESGCM(own_key).encrypt(nonce, secret.encode(), _associated_data(place))


def unseal(sealed: bytes | memoryview, place: Sequence[str]) -> str:
    cipher, rest = AESGCM(_unwrap_own_key(sealed)), bytes(sealed[_WRAPPING_BYTES:])
    try:
        return cipher.decrypt(rest[:_NONCE_BYTES], rest[_NONCE_BYTES:], _associated_data(place)).decode()
    except (InvalidTag, ValueError):
        raise Unopenable("it was sealed for another place") from None


def resealed(sealed: bytes | memoryview) -> bytes:
    """The same secret for the same place, under the newest vault key."""
    return _wrap_own_key(_unwrap_own_key(sealed)) + bytes(sealed[_WRAPPING_BYTES:])


def holds_same_secret(sealed: bytes | memoryview, field: str = "sealed") -> Exact[bytes]:
    """A filter for compare-and-set: the row still holds this secret, though it may have been resealed meanwhile."""
    stored = Substr(field, _WRAPPING_BYTES + 1, output_field=BinaryField())
    return Exact(stored, Value(bytes(sealed[_WRAPPING_BYTES:]), BinaryField()))


def key_ring() -> list[str]:
    """The vault keys, newest first. The file is read each time, so that a running Hub takes up a new key."""
    return settings.HUB_VAULT_KEYS or Path(settings.HUB_VAULT_KEY_FILE).read_text(encoding="utf-8-sig").split()


def key_id(vault_key: str) -> bytes:
    return _derive_key(vault_key, b"key id")[:KEY_ID_BYTES]


def _wrap_own_key(own_key: bytes) -> bytes:
    newest = key_ring()[0]
    return key_id(newest) + aes_key_wrap(_derive_key(newest, b"wrap"), own_key)


def _unwrap_own_key(sealed: bytes | memoryview) -> bytes:
    vault_key = {key_id(key): key for key in key_ring()}.get(bytes(sealed[:KEY_ID_BYTES]))
    if vault_key is None:
        raise Unopenable("it was sealed with a key that is not in HUB_VAULT_KEYS")
    try:
        return aes_key_unwrap(_derive_key(vault_key, b"wrap"), bytes(sealed[KEY_ID_BYTES:_WRAPPING_BYTES]))
    except InvalidUnwrap:
        raise Unopenable("it is damaged") from None


def _associated_data(place: Sequence[str]) -> bytes:
    return json.dumps(list(place)).encode()


def _derive_key(vault_key: str, purpose: bytes) -> bytes:
    return hmac.digest(vault_key.encode(), purpose, hashlib.sha256)
