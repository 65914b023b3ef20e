"""The certificate authorities that the Hub trusts for Redis and PostgreSQL, whose clients take no TLS context."""

from __future__ import annotations

import os
import re
from pathlib import Path

import certifi
from django.core.exceptions import ImproperlyConfigured

from hub.settings.environment import data_file, text

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


def extra_roots() -> str:
    """The certificates of HUB_CA_BUNDLE, as PEM."""
    if not (bundle := text("HUB_CA_BUNDLE")):
        return ""
    if not Path(bundle).is_file():
        raise ImproperlyConfigured(f"HUB_CA_BUNDLE names {bundle}, which is not a file.")
    if not (found := _CERTIFICATE.findall(Path(bundle).read_bytes())):
        raise ImproperlyConfigured(f"HUB_CA_BUNDLE names {bundle}, which holds no -----BEGIN CERTIFICATE-----.")
    return b"\n".join(found).decode() + "\n"


def file_of_all_roots() -> str:
    """The path of one file that holds the usual roots and HUB_CA_BUNDLE, because libpq reads only one."""
    if not (extra := extra_roots()):
        return certifi.where()
    file, content = data_file("database-roots.pem"), Path(certifi.where()).read_bytes() + b"\n" + extra.encode()
    if not file.exists() or file.read_bytes() != content:
        # Another process may be connecting with it.
        (unfinished := file.with_suffix(f".{os.getpid()}")).write_bytes(content)
        unfinished.replace(file)
    return str(file)
