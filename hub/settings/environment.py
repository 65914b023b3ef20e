"""Where settings come from: the environment, and a .env file in the working directory."""

from __future__ import annotations

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from hub.settings.env_file import read_env_file
from hub.settings.names import NAMES, closest_setting


def _load() -> None:
    for name, value in read_env_file(Path(".env")).items():
        try:
            os.environ.setdefault(name, value)
        except UnicodeError:
            raise ImproperlyConfigured(f"{name} in .env is not ASCII, so the Hub needs a UTF-8 locale.") from None
    # Only near misses: Kubernetes gives a Service called hub variables such as HUB_PORT.
    for name in sorted(os.environ.keys() - NAMES):
        if name.upper().startswith("HUB_") and (meant := closest_setting(name)) and meant not in os.environ:
            raise ImproperlyConfigured(f"The environment has {name}, which is not a setting. Did you mean {meant}?")


_load()


def text(name: str, default: str = "") -> str:
    """The value as written. django-environ would take a key that starts with $ for the name of another variable."""
    return os.environ.get(name, "").strip() or default


def listed(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def whole_number(name: str, default: int, *, least: int = 0, most: int = 999_999_999) -> int:
    number = text(name, str(default))
    if not (number.isdecimal() and len(number) < 20 and least <= int(number) <= most):
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most}, such as {default}.")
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
    """A path in the data folder, which is made only now: a node with its keys and database elsewhere needs none."""
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_folder() / name
