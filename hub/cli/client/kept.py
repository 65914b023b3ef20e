"""The tokens of Sessions that outlast a command: those left Asleep, and editors'."""

from __future__ import annotations

from hub.cli.client.api import Api
from hub.cli.client.logins import changing_logins, read_logins


def tokens(api: Api) -> dict[str, str]:
    """By the Session's id."""
    return read_logins().at(api.url).sessions


def keep(api: Api, session_id: str, token: str) -> None:
    with changing_logins() as logins:
        logins.at(api.url).sessions[session_id] = token


def forget(api: Api, session_id: str) -> None:
    if session_id in tokens(api):
        with changing_logins() as logins:
            logins.at(api.url).sessions.pop(session_id, None)
