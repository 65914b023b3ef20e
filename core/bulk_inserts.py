"""Inserts thousands of rows quickly, for work that holds the global lock meanwhile."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter

from django.db import connection, models


def insert_rows(template: models.Model, columns: Sequence[str], sources: Iterable[object]) -> None:
    """Inserts a copy of the unsaved `template` for each source, whose attributes fill two or more `columns`.

    The values go to the database as they are, so they must be text or booleans.

    `bulk_create` builds and prepares every field of every row, which takes most of its time.
    """
    meta, quoted = template._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key and field.column not in columns]
    shared = tuple(field.get_db_prep_save(getattr(template, field.attname), connection) for field in fields)
    names = [quoted(str(name)) for name in (*columns, *(field.column for field in fields))]
    table, placeholders = quoted(meta.db_table), ", ".join(["%s"] * len(names))
    statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({placeholders})"  # noqa: S608  Only a model's names.
    if rows := [own + shared for own in map(attrgetter(*columns), sources)]:
        with connection.cursor() as cursor:
            cursor.executemany(statement, rows)
