"""Background jobs: rotating the workload identity keys, and posting notices."""

from __future__ import annotations

from datetime import timedelta

from core.jobs import job
from policy.identity.workload_tokens import rotate_if_due
from policy.webhook import post_to_webhook


@job("policy.rotate_signing_keys", every=timedelta(hours=1))
def rotate_signing_keys() -> None:
    rotate_if_due()


@job("policy.post_notice", waits_for=lambda **_: "the webhook")
def post_notice(text: str, link: str) -> None:
    post_to_webhook(text, link)
