"""What a failed attempt to reach a server means, whichever client made it."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterator

from core.text import quoted_line
from policy.denial import Code, Denial
from policy.egress import AddressForbidden


class CredentialRefused(Denial):
    def __init__(self, origin: str, status: int, challenge: str) -> None:
        super().__init__(Code.CREDENTIAL_REFUSED, f"{origin} refused the Hub's credentials with HTTP {status}.")
        self.status, self.challenge = status, challenge


def denial_for_status(origin: str, status: int, challenge: str) -> Denial | None:
    if status in (401, 403):
        return CredentialRefused(origin, status, challenge)
    if 300 <= status < 400:
        advice = "the MCP server's URL must be its final one"
        return Denial(Code.REDIRECTED, f"{origin} answered with a redirect, which the Hub never follows: {advice}.")
    return None


def denial_for_error(origin: str, error: BaseException) -> Denial:
    """For an error that came before any request was sent, or where sending one again is harmless."""
    for cause in causes(error):
        match cause:
            case Denial():
                return cause
            case AddressForbidden():
                return Denial(Code.NOT_APPROVED, f"The Hub may not dial {origin}: {cause}.")
            case ssl.SSLCertVerificationError():
                why = getattr(cause, "verify_message", "it could not be verified").removesuffix(".")
                return Denial(Code.IDENTITY_MISMATCH, f"The certificate of {origin} is not the approved one: {why}.")
    return Denial(Code.UNREACHABLE, f"{origin} could not be reached: {why_unreachable(error)}.")


def why_unreachable(error: BaseException) -> str:
    reason = "the connection failed"
    for cause in causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return f"its certificate is not trusted ({quoted_line(cause.verify_message).removesuffix('.')})"
            case ssl.SSLError():
                reason = "the TLS handshake failed"
            case socket.gaierror():
                reason = "its name does not resolve"
            case ConnectionRefusedError():
                reason = "it refused the connection"
            case TimeoutError():
                reason = "it did not answer in time"
    return reason


def causes(error: BaseException | None, depth: int = 12) -> Iterator[BaseException]:
    if error is None or depth == 0:
        return
    yield error
    for inner in error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]:
        yield from causes(inner, depth - 1)
