"""A Workspace's secrets, sealed. plugins.secrets sets and mounts them, since it knows which servers name them."""

from __future__ import annotations

from contextlib import suppress

from django.db.models import QuerySet

from core import vault
from workspaces.access import Standing
from workspaces.models import Secret, User


def visible_secrets(user: User) -> QuerySet[Secret]:
    return Secret.objects.filter(Standing.of(user).where()).select_related("workspace")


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
