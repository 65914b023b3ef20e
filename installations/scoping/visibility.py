"""Finds Installations: all of them, those that a person may see, and one as it is now."""

from __future__ import annotations

from django.db.models import Q, QuerySet

from formats.refusal import NotFound
from installations.models import Installation
from workspaces.models import User
from workspaces.permissions import Permissions


def installations() -> QuerySet[Installation]:
    return Installation.objects.select_related("server__current", "workspace")


def visible_installations(user: User) -> QuerySet[Installation]:
    return installations_visible_with(Permissions.of(user))


def installations_visible_with(permissions: Permissions) -> QuerySet[Installation]:
    # Only global Installations lack a Workspace, and that column has an index.
    return installations().filter(permissions.where() | Q(workspace=None))


def fresh_installation(installation: Installation) -> Installation:
    """Reads the Installation again. Inside a change, nobody else can alter it afterwards."""
    if fresh := installations().filter(pk=installation.pk).first():
        return fresh
    raise NotFound(f"{installation} has been removed.")
