"""Plugins rarely say that a server uses OAuth, so one with no credential is taken at its word when it asks."""

from __future__ import annotations

from dataclasses import replace

from changelog.log import THE_HUB
from core.jobs import enqueue
from installations.log import changed
from installations.models import Installation
from packages.catalogue import make_current, revision_after
from packages.models import SourceKind
from policy.connection_failures import CredentialRefused
from policy.denial import Denial
from policy.models import Endpoint


def offer_oauth(installation: Installation, failure: Denial | None) -> bool:
    """One step of a change. Returns whether the server now uses OAuth."""
    server, old = installation.server, installation.server.revision
    is_challenge = isinstance(failure, CredentialRefused) and failure.status == 401
    if not (is_challenge and server.source_kind == SourceKind.PLUGIN and old.definition.has_no_credential):
        return False
    # Then it is the Hub's own identity that was refused.
    if Endpoint.objects.filter(origin=old.origin).exclude(auth=Endpoint.Auth.NONE).exists():
        return False
    definition = replace(old.definition, auth_type="oauth")
    made = revision_after(server.pk, old, definition, old.version, old.git_ref, old.commit, actor=THE_HUB)
    make_current(server, made)
    changed(installation, f"offered OAuth for {installation}, whose server asks for a sign-in")
    # It is the same version, and a Session must not need a Restart to use the account.
    enqueue("sessions.move_pins", old_revision_id=old.pk, new_revision_id=made.pk)
    return True
