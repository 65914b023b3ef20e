"""Making a backup, while the Hub runs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Model
from django.utils import timezone

from core.vault import key_rotation
from formats.refusal import Refusal
from hub.backups import file_format, tables

# Browsers' sign-in cookies stand in clear, and would let whoever reads a backup in.
_LEFT_OUT = {"django_session"}
_BATCH_ROWS = 2000


def back_up(path: Path) -> tuple[file_format.Header, int]:
    """Returns the header and the number of rows."""
    if path.exists():
        raise Refusal(f"{path} exists already: name a new file.")
    if not path.parent.is_dir():
        raise Refusal(f"There is no folder {path.parent}.")
    with tables.snapshot():
        loader = MigrationLoader(connection)
        if not any(app == "core" for app, _ in loader.applied_migrations):
            raise Refusal("There is no Hub in this database: check HUB_DATA_DIR and DATABASE_URL.")
        if unknown := tables.unknown_migrations(loader.applied_migrations):
            raise Refusal(f"A later release has migrated this database ({unknown[0]}): back it up with that one.")
        migrations = sorted(loader.applied_migrations.keys() & loader.graph.nodes.keys())
        apps = tables.models_after(migrations)
        models = {table: model for table, model in tables.by_table(apps).items() if table not in _LEFT_OUT}
        header = file_format.Header(
            format="hub-backup-1",
            made_at=timezone.now(),
            migrations=migrations,
            vault_keys=list(key_rotation.needed_keys(apps)),
            last_ids={table: last for table, model in models.items() if (last := tables.last_id(model))},
        )
        return header, file_format.write(
            path, header, (batch for model in models.values() for batch in _batches(model))
        )


def _batches(model: type[Model]) -> Iterator[file_format.Batch]:
    fields = model._meta.concrete_fields
    # One row may hold a whole archive.
    holds_files = any(isinstance(field, BinaryField) and "sealed" not in field.name for field in fields)
    size = 1 if holds_files else _BATCH_ROWS
    columns = [field.attname for field in fields]
    rows = model._base_manager.order_by("pk").values_list(*columns).iterator(size)
    while batch := list(islice(rows, size)):
        yield file_format.Batch(model._meta.db_table, columns, batch)
