"""Reads a client's request for a code, and answers it as the member decides."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from urllib.parse import quote, urlencode

from django.http import QueryDict
from django.utils import timezone
from oauth2_provider.settings import oauth2_settings

from core.changes import change
from core.tokens import digest, new_token
from formats.client_metadata import is_document_url
from formats.lifetimes import clean_lifetime
from formats.refusal import Conflict, Forbidden, NotFound, Refusal
from formats.text import quoted_line
from formats.urls.redirect_uris import destination_of
from policy.call_rules.narrowing import WIDE, Narrowing
from sessions.clients.audiences import issuer, requested_qualifier
from sessions.clients.documents import client_of_document
from sessions.clients.errors import OAuthError, description_of
from sessions.clients.parameters import read_parameters
from sessions.clients.sites import may_receive_code
from sessions.models import AuthorizationCode, Client
from sessions.narrowing import clean_narrowing
from workspaces.models import Repo, User, Workspace
from workspaces.permissions import Action, require

MAX_WAITING_CODES = 100
S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")
_UNKNOWN_CLIENT = (
    "The Hub does not know this client. Its registration may have been removed because it was not used.",
    "In the client, sign out of this server or clear its authentication, or remove the server and add it again. "
    "The client then registers anew.",
)


@dataclass(frozen=True)
class AuthorizationRequest:
    """A request from a known client, for one of that client's redirect URIs."""

    client: Client
    redirect_uri: str
    state: str
    code_challenge: str = ""
    # The one server that it asks for. Empty for the one URL.
    qualifier: str = ""
    # Why it can get no code, which the client may be told at its redirect URI.
    error: OAuthError | None = None


@dataclass(frozen=True)
class Terms:
    """What the member chooses for the client's Session, besides its place."""

    search: bool = False
    narrowing: Narrowing = WIDE
    lifetime_seconds: int | None = None


def read_request(query: QueryDict, *, actor: User) -> AuthorizationRequest:
    """Raises a Refusal, to be shown and never redirected, unless the client and its redirect URI are sound.

    It may fetch the client's metadata document, so call it outside any change.
    """
    given = read_parameters(query, ("client_id", "redirect_uri", "state"))
    uri, state = given.get("redirect_uri", ""), given.get("state", "")
    if uri:
        _check_destination(uri, state)
    client = _client(given.get("client_id", ""), uri, actor)
    asked = AuthorizationRequest(client, _redirect_uri(client, uri, state), state)
    try:
        challenge = _code_challenge(query)
        return replace(asked, code_challenge=challenge, qualifier=requested_qualifier(query.getlist("resource")) or "")
    except OAuthError as error:
        return replace(asked, error=error)


@change()
def allow(asked: AuthorizationRequest, place: Repo | Workspace, terms: Terms, *, actor: User) -> str:
    """Returns the URL that takes the code to the client. The Session starts when the client redeems the code."""
    if asked.error:
        raise asked.error
    repo, workspace = (place, place.workspace) if isinstance(place, Repo) else (None, place)
    require(actor, Action.START_SESSION, workspace.pk)
    if not (type(place).objects.filter(pk=place.pk).exists() and Client.objects.filter(pk=asked.client.pk).exists()):
        raise NotFound(f"The client or {place} has just been deleted: start again from the client.")
    narrowing = clean_narrowing(terms.narrowing, place)
    code, now = new_token("hubc"), timezone.now()
    if AuthorizationCode.objects.filter(user=actor, session=None, expires__gt=now).count() >= MAX_WAITING_CODES:
        raise Conflict(f"{MAX_WAITING_CODES} clients that you allowed have yet to finish: wait a few minutes.")
    url = _response_url(asked, code=code)
    AuthorizationCode.objects.create(
        code=digest(code),
        application=asked.client,
        user=actor,
        expires=now + timedelta(seconds=oauth2_settings.AUTHORIZATION_CODE_EXPIRE_SECONDS),
        redirect_uri=asked.redirect_uri,
        destination=destination_of(asked.redirect_uri, asked.state).address,
        code_challenge=asked.code_challenge,
        code_challenge_method=AuthorizationCode.CODE_CHALLENGE_S256,
        workspace=workspace,
        repo=repo,
        # A server's own URL has no tool search.
        has_search=terms.search and not asked.qualifier,
        only_qualifier=asked.qualifier,
        only=narrowing.patterns,
        is_read_only=narrowing.read_only,
        lifetime_seconds=None if terms.lifetime_seconds is None else clean_lifetime(terms.lifetime_seconds),
    )
    return url


def refusal_url(asked: AuthorizationRequest, error: OAuthError | None = None) -> str:
    """The URL that tells the client of this error, or of its request's own, or else that the member said no."""
    error = error or asked.error or OAuthError("access_denied", "The member did not allow this client.")
    return _response_url(asked, error=error.code, error_description=description_of(error))


def _response_url(asked: AuthorizationRequest, **answer: str) -> str:
    if not may_receive_code(asked.redirect_uri, asked.state):
        raise Forbidden(f"No operator has allowed clients to sign in at {quoted_line(asked.redirect_uri)}.")
    answer |= ({"state": asked.state} if asked.state else {}) | {"iss": issuer()}
    return asked.redirect_uri + ("&" if "?" in asked.redirect_uri else "?") + urlencode(answer, quote_via=quote)


def _client(client_id: str, redirect_uri: str, actor: User) -> Client:
    if not client_id:
        raise Refusal("This request names no client. Signing in starts from the client, which opens this page.")
    if is_document_url(client_id):
        return client_of_document(client_id, redirect_uri, actor=actor)
    client: Client | None = Client.objects.filter(client_id=client_id).first()
    if client is None:
        raise Refusal(*_UNKNOWN_CLIENT, code="invalid_client")
    return client


def _redirect_uri(client: Client, given: str, state: str) -> str:
    registered = client.redirect_uris.split()
    if not given and len(registered) > 1:
        raise Refusal("The client has several redirect URIs, so its request must name one as redirect_uri.")
    uri = given or registered[0]
    _check_destination(uri, state)
    if not client.redirect_uri_allowed(uri):
        raise Refusal(f"The redirect URI {quoted_line(uri)} is not one that this client registered.")
    return uri


def _check_destination(uri: str, state: str) -> None:
    try:
        destination_of(uri, state)
    except Refusal as refusal:
        raise Refusal(f"The redirect URI {quoted_line(uri)} {refusal}") from None


def _code_challenge(query: QueryDict) -> str:
    given = read_parameters(query, ("response_type", "response_mode", "code_challenge", "code_challenge_method"))
    if given.get("response_type") != "code":
        code = "unsupported_response_type" if "response_type" in given else "invalid_request"
        raise OAuthError(code, "response_type must be code.")
    if given.get("response_mode", "query") != "query":
        raise OAuthError("invalid_request", "response_mode must be query.")
    if "code_challenge" not in given or given.get("code_challenge_method") != "S256":
        raise OAuthError("invalid_request", "PKCE is required: send code_challenge, with code_challenge_method=S256.")
    if not S256_CHALLENGE.fullmatch(given["code_challenge"]):
        raise OAuthError("invalid_request", "code_challenge must be a SHA-256 hash: 43 characters of Base64url.")
    return given["code_challenge"]
