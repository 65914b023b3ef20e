"""Reads the JWT that the platform gives the Hub as a workload, such as a Kubernetes projected token."""

from __future__ import annotations

import re
from pathlib import Path

from django.conf import settings

from policy.failures.denial import Code, Denial

MAX_BYTES = 64 * 1024
_JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w-]+", re.ASCII)


def read_platform_token() -> str:
    """Reads the file each time, because the platform replaces the file before the token in it expires."""
    if not settings.HUB_WORKLOAD_TOKEN_FILE:
        raise _no_token("is not set")
    try:
        with Path(settings.HUB_WORKLOAD_TOKEN_FILE).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise _no_token(f"can't be read ({error.strerror})") from None
    token = content.decode("utf-8-sig", "replace").strip()
    # A mistyped path must not send some other file to an issuer.
    if len(content) > MAX_BYTES or not _JWT.fullmatch(token):
        raise _no_token(f"does not hold one JWT of at most {MAX_BYTES // 1024} KiB")
    return token


def _no_token(why: str) -> Denial:
    # The code is UNREACHABLE, so that the Hub checks again by itself once the platform has written the file.
    sentence = f"The Hub has no platform token: HUB_WORKLOAD_TOKEN_FILE {why}, which an operator must mend."
    return Denial(Code.UNREACHABLE, sentence)
