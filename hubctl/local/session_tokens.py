"""The tokens of Sessions that outlast a command: those left Asleep, and editors'."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.local.logins import StoredSession, changing_logins, read_logins


def sessions(api: Api) -> dict[str, StoredSession]:
    """By id."""
    return read_logins().at(api.url).sessions


def keep(api: Api, session_id: str, session: StoredSession) -> None:
    with changing_logins() as logins:
        logins.at(api.url).sessions[session_id] = session


def forget(api: Api, session_id: str) -> None:
    if session_id in sessions(api):
        with changing_logins() as logins:
            logins.at(api.url).sessions.pop(session_id, None)
