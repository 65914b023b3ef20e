"""Which plugin bundles a Session's agent may download."""

from __future__ import annotations

from formats.refusal import NotFound
from plugins.models import Bundle
from sessions.models import Session


def pinned_bundle(session: Session, sha256: str) -> bytes:
    bundle = Bundle.objects.filter(pk=sha256, pk__in=session.plugin_pins.values("version__sha256")).first()
    if bundle is None:
        raise NotFound("This Session has no such plugin.")
    return bytes(bundle.content)
