"""Switches a plugin's server to OAuth when it has no credential and answers 401, since plugins rarely declare OAuth."""

from __future__ import annotations

from dataclasses import replace

from changelog.log import THE_HUB
from core.jobs import enqueue
from installations.editing.change_log import log_change
from installations.models import Installation
from packages.catalogue import build_next_revision, make_current
from packages.models import SourceKind
from policy.failures.connection_failures import CredentialRefused
from policy.failures.denial import Denial
from policy.models import Endpoint


def offer_oauth(installation: Installation, failure: Denial | None) -> bool:
    """Call this inside a change. Returns whether the server now uses OAuth."""
    server, old = installation.server, installation.server.revision
    is_challenge = isinstance(failure, CredentialRefused) and failure.status == 401
    if not (is_challenge and server.source_kind == SourceKind.PLUGIN and old.definition.has_no_credential):
        return False
    # If the Endpoint sends the Hub's own identity, the 401 refused that, and asks for no sign-in.
    if Endpoint.objects.filter(origin=old.origin).exclude(auth=Endpoint.Auth.NONE).exists():
        return False
    definition = replace(old.definition, auth_type="oauth")
    made = build_next_revision(server.pk, old, definition, old.version, old.git_ref, old.commit, actor=THE_HUB)
    make_current(server, made)
    log_change(installation, f"offered OAuth for {installation}, whose server asks for a sign-in")
    # The new Revision is the same version, and a Session must not need a Restart to use the account.
    enqueue("sessions.move_pins", old_revision_id=old.pk, new_revision_id=made.pk)
    return True
