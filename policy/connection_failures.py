"""What a failed attempt to reach a server means, whichever client made it."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Iterator

from egress.check import AddressForbidden
from formats.text import quoted_line
from policy.denial import Code, Denial
from policy.error_bodies import saying


class NotReached(Denial):
    """The server was not there to answer, whoever asked."""


class CredentialRefused(Denial):
    """A 401 or 403. `words` are the server's own explanation, masked."""

    def __init__(self, origin: str, status: int, challenge: str, words: str, *, sent_any: bool) -> None:
        what = "refused the Hub's credentials" if sent_any else "refused the Hub, which has no credential for it,"
        self.summary = f"{origin} {what} with HTTP {status}"
        super().__init__(Code.CREDENTIAL_REFUSED, self.summary + saying(words))
        self.status, self.challenge, self.words = status, challenge, words


def redirected(origin: str) -> Denial:
    advice = "the MCP server's URL must be its final one"
    return Denial(Code.REDIRECTED, f"{origin} answered with a redirect, which the Hub never follows: {advice}.")


def denial_for_error(origin: str, error: BaseException) -> Denial:
    """For an error that came before any request was sent, or where sending one again is harmless."""
    for cause in causes(error):
        match cause:
            case Denial():
                return cause
            case AddressForbidden():
                return NotReached(Code.NOT_APPROVED, f"The Hub may not dial {origin}: {cause}.")
            case ssl.SSLCertVerificationError():
                why = getattr(cause, "verify_message", "it could not be verified").removesuffix(".")
                sentence = f"The certificate of {origin} is not the approved one: {why}."
                return NotReached(Code.IDENTITY_MISMATCH, sentence)
    return NotReached(Code.UNREACHABLE, f"{origin} could not be reached: {why_unreachable(error)}.")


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
