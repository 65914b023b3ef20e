"""Where settings come from: the environment, and a .env file in the working directory."""

from __future__ import annotations

from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

env = environ.Env()
if Path(".env").is_file():
    env.read_env(".env", encoding="utf-8-sig")


def listed(name: str) -> list[str]:
    return [item.strip() for item in env.list(name, default=[]) if item.strip()]


def whole_number(name: str, default: int) -> int:
    text = env.str(name, "").strip()
    if text and not text.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, such as {default}.")
    return int(text or default)


def data_folder() -> Path:
    data_home = Path(env.str("XDG_DATA_HOME", "") or "~/.local/share")
    return Path(env.str("HUB_DATA_DIR", "") or data_home / "mcp-team-hub").expanduser().absolute()


def data_file(name: str) -> Path:
    """The folder is made only when something goes in it: a node with its keys and database elsewhere needs none."""
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_folder() / name
