"""Starts a Session that is narrowed or has a lifetime, and says what a Session's limits are."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from formats.lifetimes import read_lifetime
from hubctl.client.api import Api
from hubctl.errors import Failure, as_invalid_argument
from hubctl.terminal.output import Row, local_time, print_note

_PATTERNS_NAMED = 5


@dataclass(frozen=True)
class SessionLimits:
    only: tuple[str, ...] = ()
    read_only: bool = False
    lifetime_seconds: int | None = None

    @classmethod
    def from_flags(cls, only: list[str] | None, read_only: bool, lifetime: str | None) -> SessionLimits:
        """An empty value, as from a variable that is not set, is refused: it must not mean no limit."""
        patterns = tuple(dict.fromkeys(each.strip() for each in only or ()))
        if "" in patterns:
            raise Failure("--only needs a pattern, such as 'linear__get_*'.")
        return cls(patterns, read_only, None if lifetime is None else read_lifetime(lifetime))

    def __bool__(self) -> bool:
        return bool(self.fields)

    @property
    def fields(self) -> Row:
        """Only those that limit, so that a wide Session can still be started on an older Hub."""
        fields = {"only": list(self.only), "read_only": self.read_only, "lifetime_seconds": self.lifetime_seconds}
        return {name: value for name, value in fields.items() if value}

    def narrow_like(self, session: Row) -> bool:
        return (list(self.only) or None, self.read_only) == (session.get("only"), session.get("read_only", False))


def start_session(api: Api, body: Row, limits: SessionLimits) -> Row:
    """Fails, and leaves no Session, unless the Hub's reply shows the limits."""
    with as_invalid_argument():
        session: Row = api.post("sessions/", body | limits.fields)
    if any(session.get(name) != value for name, value in limits.fields.items()):
        with suppress(Failure):
            api.post(f"sessions/{session['id']}/end/")
        raise Failure("This Hub did not apply --only, --read-only or --lifetime, so nothing was started: upgrade it.")
    return session


def limits_in_words(session: Row) -> str:
    parts = ["read-only"] if session.get("read_only") else []
    if (only := session.get("only")) is not None:
        more = f" and {len(only) - _PATTERNS_NAMED} more" if only[_PATTERNS_NAMED:] else ""
        parts.append(f"only {' '.join(only[:_PATTERNS_NAMED])}{more}" if only else "no tool")
    if session.get("ends_at"):
        parts.append(f"until {local_time(session['ends_at'])}")
    return ", ".join(parts)


def print_limits(session: Row) -> None:
    if words := limits_in_words(session):
        print_note(f"The Session is limited: {words}.")
