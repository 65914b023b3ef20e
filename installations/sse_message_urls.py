"""Where a server on the HTTP+SSE transport may ask for its messages to be sent."""

from __future__ import annotations

from urllib.parse import urljoin

from formats.refusal import Refusal
from formats.urls.origins import origin_of
from policy.failures.denial import Code, Denial
from policy.masking import Mask
from policy.release_rules.traffic_decision import EndpointPolicy, Traffic, denials


def message_url(announced: str, server_url: str, policy: EndpointPolicy, workspace_id: int | None, mask: Mask) -> str:
    """The credentials follow the URL that the server announces, so the Endpoint must allow it too."""
    origin = policy.origin
    try:
        url = urljoin(server_url, announced)
        is_at_home = origin_of(url) == origin
    except (Refusal, ValueError):
        raise Denial(Code.UNREACHABLE, f"{origin} named a message URL that is not valid.") from None
    if not is_at_home:
        raise Denial(Code.REDIRECTED, f"{origin} asked for messages at another origin, which the Hub never follows.")
    if refused := denials(policy, Traffic(url, workspace_id)):
        raise Denial(refused[0].code, mask.text(refused[0].sentence))
    return url
