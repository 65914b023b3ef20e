"""Tells the team's chat that something waits for a person."""

from __future__ import annotations

from django.conf import settings

from core.jobs import enqueue


def notify(text: str, link: str) -> None:
    if settings.HUB_WEBHOOK_URL:
        enqueue("policy.post_notice", text=text, link=link)
