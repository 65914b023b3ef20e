"""Seals secrets with AES-GCM, each bound to the place it was entered for."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

_KEY_ID_BYTES = 4
_NONCE_BYTES = 12


class Unopenable(Exception):
    """The vault lacks the key, or the secret was sealed for another place."""


def seal(secret: str, place: Sequence[str]) -> bytes:
    key_id, cipher = _cipher(settings.HUB_VAULT_KEYS[0])
    nonce = os.urandom(_NONCE_BYTES)
    return key_id + nonce + cipher.encrypt(nonce, secret.encode(), _associated_data(place))


def unseal(sealed: bytes | memoryview, place: Sequence[str]) -> str:
    key_id, rest = bytes(sealed[:_KEY_ID_BYTES]), bytes(sealed[_KEY_ID_BYTES:])
    cipher = dict(map(_cipher, settings.HUB_VAULT_KEYS)).get(key_id)
    if cipher is None:
        raise Unopenable("it was sealed with a key that is not in HUB_VAULT_KEYS")
    try:
        return cipher.decrypt(rest[:_NONCE_BYTES], rest[_NONCE_BYTES:], _associated_data(place)).decode()
    except InvalidTag:
        raise Unopenable("it was sealed for another place") from None


def _associated_data(place: Sequence[str]) -> bytes:
    return json.dumps(list(place)).encode()


@cache
def _cipher(vault_key: str) -> tuple[bytes, AESGCM]:
    def derive(purpose: bytes) -> bytes:
        return hmac.digest(vault_key.encode(), purpose, hashlib.sha256)

    return derive(b"key id")[:_KEY_ID_BYTES], AESGCM(derive(b"seal"))
