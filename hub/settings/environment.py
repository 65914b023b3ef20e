"""Where settings come from: the environment, and a .env file in the working directory."""

from __future__ import annotations

from pathlib import Path

import environ

env = environ.Env()
if Path(".env").is_file():
    env.read_env(".env", encoding="utf-8-sig")


def listed(name: str) -> list[str]:
    return [item.strip() for item in env.list(name, default=[]) if item.strip()]
