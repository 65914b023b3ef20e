"""Finds the tables of a backup, and reads and sets their id sequences, which Django has no API for."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, cast

from django.apps.registry import Apps
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import AutoField, Model

Migration = tuple[str, str]


def models_after(migrations: Collection[Migration]) -> Apps:
    """The models as these migrations left them, so that a release can back up and restore an earlier one's database."""
    return MigrationLoader(connection).project_state(list(migrations)).apps


def by_table(apps: Apps) -> dict[str, type[Model]]:
    models = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if not model._meta.proxy}


def unknown_migrations(migrations: Collection[Migration]) -> list[str]:
    loader = MigrationLoader(None)
    squashed = {replaced for squash in loader.replacements.values() for replaced in squash.replaces}
    return sorted(".".join(each) for each in set(migrations) - loader.disk_migrations.keys() - squashed)


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction whose reads all see one moment. Unlike `core.changes.snapshot`, it may be long and use cursors."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # The Hub's transactions take the write lock at once.
            cast(Any, connection).transaction_mode = "DEFERRED"
        with transaction.atomic():
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield
    connection.close()


def last_id(model: type[Model]) -> int | None:
    if not isinstance(model._meta.pk, AutoField):
        return None
    table, column = model._meta.db_table, model._meta.pk.column
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, column])
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        return cast(int | None, cursor.fetchone()[0])


def set_last_id(model: type[Model], value: int) -> None:
    table, column = model._meta.db_table, model._meta.pk.column
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, value])
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, value])
