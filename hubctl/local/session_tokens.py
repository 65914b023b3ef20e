"""The tokens of Sessions that outlast a command: those left Asleep, and editors'."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.local.logins import KeptSession, changing_logins, read_logins


def sessions(api: Api) -> dict[str, KeptSession]:
    """By id."""
    return read_logins().at(api.url).sessions


def keep(api: Api, session_id: str, session: KeptSession) -> None:
    with changing_logins() as logins:
        logins.at(api.url).sessions[session_id] = session


def forget(api: Api, session_id: str) -> None:
    if session_id in sessions(api):
        with changing_logins() as logins:
            logins.at(api.url).sessions.pop(session_id, None)
