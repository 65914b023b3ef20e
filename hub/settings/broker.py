"""Celery's broker: Redis, or this process's memory."""

from __future__ import annotations

import os
import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode

import certifi
from django.core.exceptions import ImproperlyConfigured

from hub.settings.ca_certificates import extra_roots


def broker(redis_url: str) -> tuple[str, dict[str, Any] | None]:
    """The broker's URL and its TLS options, if any. Left to itself, Celery checks no certificate."""
    # Celery puts these before its settings, so another project's would take the Hub's jobs.
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL", "CELERY_RESULT_BACKEND"):
        os.environ.pop(name, None)
    if not redis_url:
        return "memory://localhost/", None
    # Celery reads what follows a ; as a second broker, with options of its own.
    if not redis_url.startswith(("redis://", "rediss://", "redis+socket://")) or ";" in redis_url:
        raise ImproperlyConfigured("REDIS_URL must look like redis://:password@host:6379/0, with any ; written %3B.")
    address, _, query = redis_url.partition("?")
    options = dict(parse_qsl(query))
    # Any ssl_ option that stayed in the URL would replace all of those below.
    given = {name: options.pop(name) for name in list(options) if name.startswith("ssl")}
    if not (given or address.startswith("rediss://")):
        return redis_url, None
    if not address.startswith("rediss://"):
        raise ImproperlyConfigured("REDIS_URL has TLS options, so it must start with rediss://.")
    checks_chain = given.pop("ssl_cert_reqs", "required").lower().removeprefix("cert_") == "required"
    if not checks_chain or given.pop("ssl_check_hostname", "true").lower() != "true":
        raise ImproperlyConfigured(
            "REDIS_URL turns off the check of Redis's certificate, so any server could take its password. "
            "Take out ssl_cert_reqs and ssl_check_hostname, and name a private authority's PEM file in HUB_CA_BUNDLE."
        )
    tls = {
        "ssl_ca_certs": certifi.where(),
        "ssl_ca_data": extra_roots() or None,
        **given,
        "ssl_cert_reqs": ssl.CERT_REQUIRED,
        "ssl_check_hostname": True,
        # From Python 3.13 this flag refuses most home-made authorities, which the Hub's other clients accept.
        "ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT],
    }
    return f"{address}?{urlencode(options)}" if options else address, tls
