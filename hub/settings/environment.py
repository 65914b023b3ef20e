"""Where settings come from: the environment, and a .env file in the working directory."""

from __future__ import annotations

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv import load_dotenv

# Not django-environ's reader, which keeps a comment in the value and logs a line that it can't read, secret and all.
try:
    load_dotenv(".env", interpolate=False, encoding="utf-8-sig")
except UnicodeError:
    raise ImproperlyConfigured(".env must be saved as UTF-8, and read in a UTF-8 locale.") from None


def text(name: str, default: str = "") -> str:
    """As it is written: django-environ would take a key that starts with $ for the name of another variable."""
    return os.environ.get(name, "").strip() or default


def listed(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def whole_number(name: str, default: int) -> int:
    if not (number := text(name, str(default))).isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, such as {default}.")
    return int(number)


def is_on(name: str) -> bool:
    """A switch is on unless it is turned off."""
    if (word := text(name, "on").lower()) not in ("on", "true", "yes", "1", "off", "false", "no", "0"):
        raise ImproperlyConfigured(f"{name} must be on or off.")
    return word in ("on", "true", "yes", "1")


def data_folder() -> Path:
    data_home = Path(text("XDG_DATA_HOME", "~/.local/share"))
    return Path(text("HUB_DATA_DIR") or data_home / "mcp-team-hub").expanduser().absolute()


def data_file(name: str) -> Path:
    """The folder is made only when something goes in it: a node with its keys and database elsewhere needs none."""
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_folder() / name
