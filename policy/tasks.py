from __future__ import annotations

import html
from datetime import timedelta

import requests
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from core.jobs import job
from egress.check import Egress
from egress.fetch import fetch_session
from policy.identity.workload_tokens import rotate_if_due


class NoticeNotPosted(Exception):
    pass


@job("policy.rotate_signing_keys", every=timedelta(hours=1))
def rotate_signing_keys() -> None:
    rotate_if_due()


@job("policy.post_notice")
def post_notice(text: str, link: str) -> None:
    if not settings.HUB_WEBHOOK_URL:
        raise ImproperlyConfigured("HUB_WEBHOOK_URL is set on a node, but not on this worker.")
    # Slack reads <...> as a mention or a link, and names come from packages and servers.
    message = {"text": f"{html.escape(text, quote=False)} {link}"}
    try:
        with fetch_session(Egress.for_fetches()) as session:
            reply = session.post(settings.HUB_WEBHOOK_URL, json=message, timeout=10, allow_redirects=False, stream=True)
    except requests.RequestException as error:
        # The webhook's URL is a credential, and the original error repeats it.
        raise NoticeNotPosted(type(error).__name__) from None
    if reply.status_code >= 300:
        raise NoticeNotPosted(f"HTTP {reply.status_code}")
