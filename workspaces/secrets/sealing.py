"""Seals a secret's value to its Workspace and name, and opens it."""

from __future__ import annotations

from contextlib import suppress

from core import vault
from workspaces.models import Secret


def seal_secret(secret: Secret, value: str) -> None:
    secret.sealed = vault.seal(value, _place(secret))


def open_secret(secret: Secret) -> str:
    return vault.unseal(secret.sealed, _place(secret))


def value_if_openable(secret: Secret) -> str | None:
    with suppress(vault.Unopenable):
        return open_secret(secret)
    return None


def _place(secret: Secret) -> tuple[str, ...]:
    return "secret", str(secret.workspace_id), secret.name
