"""The reasons for which the Gateway answers in a server's place."""

from __future__ import annotations

from enum import StrEnum


class Code(StrEnum):
    UNAUTHORIZED = "unauthorized"
    NOT_INSTALLED = "not_installed"
    NOT_APPROVED = "not_approved"
    NOT_RELEASED = "not_released"
    NEEDS_VALUE = "needs_value"
    NEEDS_CONNECTION = "needs_connection"
    RESTART_NEEDED = "restart_needed"
    TOOL_DENIED = "tool_denied"
    APPROVAL_PENDING = "approval_pending"
    APPROVAL_DENIED = "approval_denied"
    TOOL_DRIFT = "tool_drift"
    UNKNOWN_TOOL = "unknown_tool"
    IDENTITY_MISMATCH = "identity_mismatch"
    CREDENTIAL_REFUSED = "credential_refused"
    SERVER_ERROR = "server_error"
    REDIRECTED = "redirected"
    UNREACHABLE = "unreachable"
    OUTCOME_UNKNOWN = "outcome_unknown"
    BAD_REQUEST = "bad_request"
    TOO_LARGE = "too_large"
    RATE_LIMITED = "rate_limited"


class Denial(Exception):
    """One sentence that says what is wrong. It never holds a credential: agents and pages show it."""

    def __init__(self, code: Code, cause: str, *, try_again: bool = False, reply_status: int | None = None) -> None:
        super().__init__(code, cause)
        self.code, self.cause = code, cause
        self.sentence = f"{cause.removesuffix('.')}: try again." if try_again else cause
        # The HTTP status of the Gateway's reply, where it does not follow from the code.
        self.reply_status = reply_status

    def __str__(self) -> str:
        return self.sentence

    def at(self, link: str) -> Denial:
        """The same, saying where to mend it."""
        return Denial(self.code, f"{self.sentence.removesuffix('.')} (see {link}).", reply_status=self.reply_status)
