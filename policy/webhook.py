"""Posts a notice to the Slack-compatible webhook that HUB_WEBHOOK_URL names."""

from __future__ import annotations

import base64
import html
import json
from urllib.parse import unquote_to_bytes, urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from core.outbound import default_egress
from egress.fetch import fetch
from formats.refusal import Refusal

TIMEOUT_SECONDS = 10


class NoticeNotPosted(Exception):
    """The message never repeats the webhook's URL, which is a credential."""


def post_to_webhook(text: str, link: str) -> None:
    if not settings.HUB_WEBHOOK_URL:
        raise ImproperlyConfigured("HUB_WEBHOOK_URL is set on a node, but not on this worker.")
    # Slack reads <...> as a mention or a link, and names come from packages and servers.
    message = {"text": f"{html.escape(text, quote=False)} {link}"}
    url, headers = urlsplit(settings.HUB_WEBHOOK_URL), {"Content-Type": "application/json"}
    user_and_password, _, host = url.netloc.rpartition("@")
    if user_and_password:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(user_and_password)).decode()}"
    try:
        reply = fetch(
            url._replace(netloc=host, fragment="").geturl(),
            default_egress(),
            purpose="notice",
            seconds=TIMEOUT_SECONDS,
            max_bytes=0,
            headers=headers,
            body=json.dumps(message).encode(),
            truncate=True,
        )
    except Refusal as refusal:
        raise NoticeNotPosted(f"HUB_WEBHOOK_URL: {refusal}") from None
    if reply.status >= 300:
        raise NoticeNotPosted(f"HTTP {reply.status}")
