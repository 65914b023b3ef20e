"""Stores the tokens of Sessions that outlast a command: Sessions left Asleep, and editors' Sessions."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.local.logins import StoredSession, edit_logins, read_logins


def stored_sessions(api: Api) -> dict[str, StoredSession]:
    """Returns this Hub's stored Sessions, keyed by id."""
    return read_logins().for_hub(api.url).sessions


def store(api: Api, session_id: str, session: StoredSession) -> None:
    with edit_logins() as logins:
        logins.for_hub(api.url).sessions[session_id] = session


def forget(api: Api, session_id: str) -> None:
    if session_id in stored_sessions(api):
        with edit_logins() as logins:
            logins.for_hub(api.url).sessions.pop(session_id, None)
