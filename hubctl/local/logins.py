"""Reads and writes logins.json, which holds each Hub's tokens and which only its owner can read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from hubctl.errors import NotLoggedIn
from hubctl.local.files import config_folder, locked, write_atomically


@dataclass
class StoredToken:
    token: str = field(repr=False)
    # None for a token that was stored as pasted, because the Hub doesn't tell its id.
    id: int | None = None
    expires_at: str | None = None

    @property
    def is_live(self) -> bool:
        return not self.expires_at or datetime.fromisoformat(self.expires_at) > datetime.now(UTC)


@dataclass
class StoredSession:
    # The Hub gives a Session's token only once.
    token: str = field(repr=False)
    confined: bool = False


@dataclass
class Login:
    # Keyed by scope.
    tokens: dict[str, StoredToken] = field(default_factory=dict)
    # The Sessions that will be used again, keyed by id.
    sessions: dict[str, StoredSession] = field(default_factory=dict)


@dataclass
class Logins:
    current: str = ""
    # Keyed by the Hub's URL.
    hubs: dict[str, Login] = field(default_factory=dict)

    def for_hub(self, url: str) -> Login:
        return self.hubs.setdefault(url, Login())


def logins_file() -> Path:
    return config_folder() / "logins.json"


def read_logins() -> Logins:
    try:
        stored = json.loads(logins_file().read_bytes())
        logins = Logins(stored["current"])
        for url, login in stored["hubs"].items():
            tokens = {scope: StoredToken(**token) for scope, token in login["tokens"].items()}
            sessions = {session_id: StoredSession(**each) for session_id, each in login["sessions"].items()}
            logins.hubs[url] = Login({scope: each for scope, each in tokens.items() if each.is_live}, sessions)
    except FileNotFoundError:
        return Logins()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise NotLoggedIn(f"{logins_file()} is damaged: delete it and run `hubctl login`.") from None
    return logins


@contextmanager
def edit_logins() -> Iterator[Logins]:
    config_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(config_folder()):
        logins = read_logins()
        yield logins
        logins.hubs = {url: login for url, login in logins.hubs.items() if login.tokens or login.sessions}
        write_atomically(logins_file(), json.dumps(asdict(logins), indent=2).encode())
