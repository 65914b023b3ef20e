"""Bringing Django up for a command."""

from __future__ import annotations

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from starlette.types import ASGIApp


def set_up() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hub.settings")
    # The database holds sealed secrets and sign-in cookies.
    os.umask(0o077)
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    import hub.celery  # noqa: F401  Jobs are dispatched through the default Celery app.


def manage(arguments: list[str]) -> None:
    set_up()
    execute_from_command_line(["hubctl manage", *arguments])


def asgi_application() -> ASGIApp:
    """The factory that each serving process calls."""
    set_up()
    from hub.asgi import application

    return application
