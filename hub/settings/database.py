"""SQLite in the data folder, or PostgreSQL."""

from __future__ import annotations

from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from hub.settings.environment import data_file, text

_SQLITE_PRAGMAS = [
    "journal_mode=WAL",
    "synchronous=NORMAL",
    # Overwrites a cleared value instead of leaving it in a free page.
    "secure_delete=ON",
    "temp_store=MEMORY",
    # Each batch of call records rewrites the same hundred or so pages: copy them seldom.
    "wal_autocheckpoint=8000",
]
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 5,
    # A server that vanishes without closing its sockets is given up on, instead of holding a thread for hours.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 12_000,
    # A node that vanishes inside a change must not keep the other nodes from making theirs.
    "options": "-c idle_in_transaction_session_timeout=60s",
}


def database() -> dict[str, Any]:
    url = text("DATABASE_URL")
    chosen: dict[str, Any]
    if not url:
        chosen = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(data_file("hub.sqlite3"))}
    elif url.startswith(("postgres://", "postgresql://", "sqlite://")):
        try:
            chosen = environ.Env.db_url_config(url)
        except ValueError:
            # Its message would repeat a part of the password.
            raise ImproperlyConfigured("DATABASE_URL is not a valid URL: percent-encode its password.") from None
    else:
        raise ImproperlyConfigured("DATABASE_URL must look like postgres://user:password@host:5432/database.")
    if "sqlite" in chosen["ENGINE"]:
        pragmas = "; ".join(f"PRAGMA {each}" for each in _SQLITE_PRAGMAS)
        options = {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": pragmas}
        # A new connection reads the whole schema. PostgreSQL's are not kept, as all nodes share its few.
        return chosen | {"OPTIONS": options, "CONN_MAX_AGE": None}
    return chosen | {"OPTIONS": _POSTGRESQL_OPTIONS | chosen.get("OPTIONS", {})}
