"""Runs the code flow with the OpenID Connect provider, through allauth. `views` decides what to do with the result."""

from __future__ import annotations

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import requests
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.base import AuthError
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables
from requests.adapters import BaseAdapter

from console.common.pages import redirect_to_other_site
from core.network_waits import waiting_for
from core.outbound import default_egress
from egress.check import AddressForbidden
from egress.failures import causes
from egress.fetch import FetchFailed, fetch
from formats.refusal import NotFound, Refusal
from formats.text import quoted_line
from formats.urls.origins import host_of, is_loopback, parse_url
from policy.failures.connection_failures import denial_for_error
from policy.masking import Mask
from workspaces.sign_in import Identity

TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 1024 * 1024

logger = logging.getLogger(__name__)


@dataclass
class VerifiedCallback(Exception):
    """Carries the provider's answer out of allauth, before allauth would sign anyone in or up."""

    identity: Identity
    purpose: dict[str, Any]


def send_to_provider(request: HttpRequest, **purpose: str | int) -> HttpResponse:
    """The purpose stays on the Hub, tied to this browser, and comes back from `verify_callback`."""
    with _failures_explained():
        url = _provider(request).redirect(request, "login", data=purpose)["Location"]
    return redirect_to_other_site(request, url, f"Signing in with {settings.HUB_OIDC_NAME}")


@sensitive_variables()
def verify_callback(request: HttpRequest) -> VerifiedCallback:
    flow = _provider(request).get_oauth2_adapter(request)
    with _failures_explained():
        try:
            OAuth2CallbackView.adapter_view(flow)(request)
        except VerifiedCallback as verified:
            return verified
    raise AssertionError("The hooks end every callback.")


class _FetchAdapter(BaseAdapter):
    """Sends allauth's requests with `fetch`."""

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        url, body, egress = request.url or "", request.body, default_egress()
        _require_tls(url)
        # The operator named this host, so it may be private: for sign-in only, not for what members have fetched.
        egress = replace(egress, allow=(*egress.allow, host_of(settings.HUB_OIDC_ISSUER)))
        with waiting_for(settings.HUB_OIDC_NAME):
            reply = fetch(
                url,
                egress,
                purpose="sign-in",
                seconds=TIMEOUT_SECONDS,
                max_bytes=MAX_REPLY_BYTES,
                headers=request.headers,
                body=body.encode() if isinstance(body, str) else body,
            )
        response = requests.Response()
        response.url, response.status_code, response.raw = url, reply.status, io.BytesIO(reply.body)
        # With no Location header, requests follows no redirect. A 307 would take the client secret along.
        response.headers["Content-Type"] = reply.headers.get("content-type", "")
        return response

    def close(self) -> None:
        """`fetch` keeps no connection open."""


class SocialAccountAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """allauth's SOCIALACCOUNT_ADAPTER."""

    def get_requests_session(self) -> requests.Session:
        session = requests.Session()
        # A .netrc file would add credentials that nobody asked for.
        session.trust_env = False
        session.headers = {"Accept": "*/*"}
        for scheme in ("http://", "https://"):
            session.mount(scheme, _FetchAdapter())
        return session

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        account = sociallogin.account
        raise VerifiedCallback(Identity(account.uid, account.extra_data["label"]), sociallogin.state["data"])

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        if exception:
            raise exception
        if "state" not in extra_context:
            raise Refusal(
                f"This sign-in has expired, or began in another browser: try again at {settings.HUB_PUBLIC_URL}."
            )
        if error == AuthError.CANCELLED:
            raise Refusal(f"The sign-in was cancelled or denied at {settings.HUB_OIDC_NAME}.")
        raise OAuth2Error(f"it answered {request.GET.get('error')} {request.GET.get('error_description', '')}")


class _OidcAdapter(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_provider(self) -> _Provider:
        return _provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return settings.HUB_PUBLIC_URL + reverse("provider_callback")

    @cached_property
    def openid_config(self) -> dict[str, Any]:
        config = super().openid_config
        for name in ("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri"):
            if not isinstance(config, dict) or not isinstance(config.get(name), str):
                raise OAuth2Error(f"its discovery document has no {name}")
            _require_tls(config[name])
        if config["issuer"].rstrip("/") != settings.HUB_OIDC_ISSUER:
            raise OAuth2Error(f"it calls itself {config['issuer']}, which is not HUB_OIDC_ISSUER")
        # Basic is the standard's default for a provider that does not say.
        return {"token_endpoint_auth_methods_supported": ["client_secret_basic"], **config}

    @property
    def basic_auth(self) -> bool:
        return bool(settings.HUB_OIDC_CLIENT_SECRET and super().basic_auth)

    def complete_login(self, request: HttpRequest, app: SocialApp, token: Any, **kwargs: Any) -> Any:
        # allauth would fall back to the user info, which has no audience to check.
        if not isinstance(kwargs["response"].get("id_token"), str):
            raise OAuth2Error("it gave no ID token")
        return super().complete_login(request, app, token, **kwargs)


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = _OidcAdapter

    def extract_uid(self, data: dict[str, Any]) -> str:
        subject = data["id_token"].get("sub")
        if not (isinstance(subject, str) and 0 < len(subject) <= 191 and subject.isprintable()):
            raise OAuth2Error("its ID token has no subject of 1 to 191 characters")
        return subject

    def extract_extra_data(self, data: dict[str, Any]) -> dict[str, str]:
        """Keeps only one claim, as a label by which a person recognises the account."""
        claims = data["id_token"]
        label = claims.get("email") or claims.get("preferred_username") or claims.get("name") or claims["sub"]
        return {"label": quoted_line(str(label))}


def _provider(request: HttpRequest) -> _Provider:
    if not settings.HUB_OIDC_ISSUER:
        raise NotFound("This Hub has no OpenID Connect provider.")
    # Never saved, so the secret stays in the environment.
    app = SocialApp(
        provider=_Provider.id,
        provider_id=settings.HUB_OIDC_ISSUER,
        client_id=settings.HUB_OIDC_CLIENT_ID,
        secret=settings.HUB_OIDC_CLIENT_SECRET,
        settings={"server_url": settings.HUB_OIDC_ISSUER, "oauth_pkce_enabled": True, "fetch_userinfo": False},
    )
    return _Provider(request, app)


def _require_tls(text: str) -> None:
    """An ID token is trusted for having come from the provider over TLS."""
    try:
        url = parse_url(text)
    except Refusal as refusal:
        raise OAuth2Error(f"the URL {text} {refusal}") from None
    if url.scheme != "https" and not is_loopback(url.raw_host or ""):
        raise OAuth2Error(f"{url.origin()} is not https")


@contextmanager
def _failures_explained() -> Iterator[None]:
    """Turns a failure of the provider into a Refusal. Anyone can see the page, so only the log has the cause."""
    try:
        yield
    except (OAuth2Error, requests.RequestException, FetchFailed, AddressForbidden) as error:
        if isinstance(error, AddressForbidden):
            cause = denial_for_error("it", error).sentence
        elif isinstance(error, FetchFailed):
            cause = str(error)
        else:
            cause = ": ".join(map(str, causes(error, 2)))
        masked = Mask([settings.HUB_OIDC_CLIENT_SECRET]).text(cause)
        logger.warning("Sign-in at %s failed: %s", settings.HUB_OIDC_ISSUER, quoted_line(masked, 600))
        problem = f"Signing in with {settings.HUB_OIDC_NAME} failed. Try again; the Hub's log tells an operator why."
        raise Refusal(problem) from None
