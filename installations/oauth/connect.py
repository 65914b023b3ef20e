"""Connects an OAuth account in a browser, by the authorization code flow."""

from __future__ import annotations

from urllib.parse import parse_qs, parse_qsl, urlencode, urlsplit

from mcp.client.oauth import PendingAuthorization

from formats.refusal import Refusal
from formats.urls.origins import origin_of
from installations.models import Connection, Installation, SignIn
from installations.oauth import sign_ins
from installations.oauth.sealed import unseal_row
from policy.identity.oauth_steps import run_oauth_step, steps
from workspaces.models import User
from workspaces.permissions import Action, Permissions


def begin_sign_in(installation: Installation, *, actor: User) -> str:
    """The URL to send the actor's browser to. May raise `sign_ins.NeedsClient`."""
    prepared = sign_ins.prepare_sign_in(installation, actor)
    with sign_ins.oauth_errors_as_refusals():
        pending = run_oauth_step(
            steps.start_authorization, prepared.context, prepared.discovery, prepared.client, prepared.scopes
        )
    sign_ins.save_sign_in(prepared, pending.state, pending, actor)
    return pending.url


def finish_sign_in(callback_url: str, *, actor: User) -> Installation:
    answer = {name: values[0] for name, values in parse_qs(urlsplit(callback_url).query).items()}
    row = sign_ins.find_own_sign_in(answer.get("state", ""), actor)
    if not SignIn.objects.filter(pk=row.pk, busy_until=None).update(busy_until=row.expires_at):
        raise Refusal(sign_ins.SIGN_IN_EXPIRED)
    try:
        with sign_ins.oauth_errors_as_refusals():
            pending = unseal_row(row, PendingAuthorization)
            context = sign_ins.context_to_finish(row, pending.discovery, actor)
        if context.settings.skip_issuer_metadata_validation:
            callback_url = _with_tenant(callback_url, row.issuer)
        client = context.settings.client or pending.client
        with sign_ins.oauth_errors_as_refusals(answer.get("code"), pending.code_verifier, client.client_secret):
            tokens = run_oauth_step(steps.finish_authorization, context, pending, callback_url)
        return sign_ins.save_connection(row, tokens, actor)
    finally:
        row.delete()


def visible_connections(installation: Installation, viewer: User) -> list[Connection]:
    """The shared account and the viewer's own; for a maintainer, everyone's."""
    sees_all = Permissions.of(viewer).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    rows = installation.connections.defer("sealed").select_related("member").order_by("connected_at")
    return [row for row in rows if sees_all or row.member_id in (None, viewer.pk)]


def _with_tenant(callback_url: str, issuer: str) -> str:
    """An issuer whose metadata leaves out its tenant path leaves it out of `iss` too."""
    url, bare = urlsplit(callback_url), origin_of(issuer)
    pairs = [
        (name, issuer if (name, value.rstrip("/")) == ("iss", bare) else value) for name, value in parse_qsl(url.query)
    ]
    return url._replace(query=urlencode(pairs)).geturl()
