"""Runs the SDK's OAuth steps for one Endpoint, through the checked client."""

from __future__ import annotations

import asyncio
import base64
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import quote

from mcp.client.oauth import OAuthError, OAuthSteps, OAuthUnavailableError, ServerSettings, StepContext, Tokens

from core.network_waits import TooManyWaiting, waiting_for
from core.outbound import default_egress
from egress.check import AddressForbidden, Egress
from egress.failures import causes
from egress.sdk_client import SdkTransport, sdk_client
from formats.text import quoted_line
from formats.urls.origins import origin_of
from policy.failures.connection_failures import denial_for_error
from policy.failures.denial import Code
from policy.masking import Mask

STEP_SECONDS = 30
RENEW_SECONDS_EARLY = 30

steps = OAuthSteps()
_Result = TypeVar("_Result")
_Arguments = ParamSpec("_Arguments")
# The SDK's messages end with advice for programmers who call it, and no attribute holds a message without it.
_SDK_ADVICE = re.compile(r"\. [^.]*(ServerSettings|ClientCredentialsAuth).*", re.DOTALL)
_BASE_64 = re.compile(r"[A-Za-z0-9+/]{8,}")


def step_context(server_url: str, egress: Egress, settings: ServerSettings, **fields: Any) -> StepContext:
    """`egress` is for the server's own origin. Any other origin, such as an issuer's, gets the default one."""

    def egress_for(origin: str) -> Egress:
        return egress if origin == egress.origin else default_egress()

    return StepContext(
        server_url=server_url,
        settings=settings,
        client_name="MCP Team Hub",
        http_client_factory=lambda: sdk_client(SdkTransport(egress_for)),
        **fields,
    )


def run_oauth_step(
    step: Callable[Concatenate[StepContext, _Arguments], Awaitable[_Result]],
    context: StepContext,
    *args: _Arguments.args,
    **kwargs: _Arguments.kwargs,
) -> _Result:
    """Calls `step(context, ...)` and waits for it. Every failure of the server or its issuer is an OAuthError."""
    try:
        with waiting_for(origin_of(context.server_url)):
            return asyncio.run(asyncio.wait_for(step(context, *args, **kwargs), STEP_SECONDS))
    except TooManyWaiting as refusal:
        raise OAuthUnavailableError(str(refusal).removesuffix("."), reason="timeout") from None
    except TimeoutError:
        raise OAuthUnavailableError(f"There was no answer within {STEP_SECONDS} s", reason="timeout") from None
    except AddressForbidden as error:
        raise OAuthError(f"The Hub may not go there: {error}", reason="forbidden") from None


def describe_oauth_error(error: OAuthError, secrets: Iterable[str | None] = ()) -> str:
    """A sentence for people, with the issuer's own words but none of the secrets that it was sent."""
    text = _SDK_ADVICE.sub("", str(error))
    if error.reason == "network_error":
        _, cause, *_ = causes(error)
        text += f" ({denial_for_error('it', cause).sentence.removesuffix('.')})"
    if error.description:
        text += f'. The issuer says "{error.description}"'
    for secret in filter(None, secrets):
        text = _mask_for(secret, text).text(text)
    return quoted_line(text, 600) + "."


def _mask_for(secret: str, text: str) -> Mask:
    """A client's secret may be short, and goes out as a form's field or as the password in a Basic value."""
    password = f":{quote(secret, safe='')}".encode()
    runs = (run for run in _BASE_64.findall(text) if len(run) % 4 != 1)
    as_basic = [run for run in runs if base64.b64decode(f"{run}==").endswith(password)]
    return Mask([secret, *as_basic], {"client_secret": secret, "Authorization": f":{secret}"})


def denial_code_for(error: OAuthError) -> Code:
    if error.reason in ("client_rejected", "token_request_refused"):
        return Code.CREDENTIAL_REFUSED
    return Code.NOT_APPROVED if error.reason == "forbidden" else denial_for_error("it", error).code


def renew_at(tokens: Tokens) -> float:
    """When the token should be replaced, in Unix time."""
    if tokens.expires_at is None:
        return float("inf")
    early = min(RENEW_SECONDS_EARLY, (tokens.expires_at - tokens.issued_at) / 2)
    # A token that could not be replaced in time is looked at again soon, not on every call.
    return max(tokens.expires_at - early, min(time.time() + 1, tokens.expires_at))
