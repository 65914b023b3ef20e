"""Reads the settings of hosted servers: which runner to use, and where packages come from."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from formats.hosted.runner_api import MIN_TOKEN_LENGTH
from formats.refusal import Refusal
from formats.urls.origins import host_of, is_loopback, parse_url
from hub.settings.environment import text


def runner_url_and_token() -> tuple[str, str]:
    """Both are empty if the Hub is to start a runner of its own."""
    url, token = text("HUB_RUNNER_URL"), text("HUB_RUNNER_TOKEN")
    if not url:
        return "", ""
    try:
        parsed = parse_url(url)
    except Refusal as refusal:
        raise ImproperlyConfigured(f"HUB_RUNNER_URL {refusal}") from None
    if "?" in url:
        raise ImproperlyConfigured("HUB_RUNNER_URL can't have a query.")
    if parsed.scheme != "https" and not is_loopback(host_of(url)):
        raise ImproperlyConfigured("HUB_RUNNER_URL must start with https://, unless it is on loopback.")
    if not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
        raise ImproperlyConfigured(
            "HUB_RUNNER_URL needs HUB_RUNNER_TOKEN, the same as the runner's: "
            f"at least {MIN_TOKEN_LENGTH} random ASCII characters with no space."
        )
    return str(parsed).rstrip("/"), token


def package_registry(name: str) -> str:
    """Unlike other URLs, this one may hold a user name and password."""
    if not (url := text(name)):
        return ""
    try:
        parse_url(url.replace(urlsplit(url).netloc.rpartition("@")[0] + "@", "", 1))
    except Refusal as refusal:
        raise ImproperlyConfigured(f"{name} {refusal}") from None
    except ValueError:
        raise ImproperlyConfigured(f"{name} must have a valid host and port.") from None
    return url
