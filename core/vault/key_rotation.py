"""Which vault keys the database needs, and moving every secret to the newest. Keys are named by their ids, in hex."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.apps import apps as installed_apps
from django.apps.registry import Apps
from django.conf import settings
from django.db.models import BinaryField, Count, QuerySet
from django.db.models.functions import Substr

from core import vault
from core.changes import change
from core.models import VaultKey
from core.vault.sealing import KEY_ID_BYTES
from formats.refusal import Conflict
from formats.text import counted

_BATCH = 200


def held_key_ids() -> list[str]:
    return [vault.key_id(key).hex() for key in vault.key_ring()]


def needed_keys(apps: Apps = installed_apps) -> dict[str, int]:
    """How many secrets each key seals. A key that a node would seal with is listed even if it has none yet."""
    counts: Counter[str] = Counter()
    for rows, _ in _sealed_columns(apps):
        for key_id, count in rows.order_by().values_list("vault_key_id").annotate(Count("pk")):
            counts[bytes(key_id).hex()] += count
    noted = dict(apps.get_model("core", "VaultKey").objects.values_list("id", "is_lost"))
    return {key_id: counts[key_id] for key_id in sorted({*counts, *noted}) if key_id and not noted.get(key_id)}


def missing_keys() -> dict[str, int]:
    return {key_id: count for key_id, count in needed_keys().items() if key_id not in held_key_ids()}


def key_source_name() -> str:
    return "HUB_VAULT_KEYS" if settings.HUB_VAULT_KEYS else str(settings.HUB_VAULT_KEY_FILE)


@change()
def require_keys() -> None:
    """Refuses if this node lacks a needed key: it would take secrets for missing, and seal what others can't open."""
    if absent := missing_keys():
        wanted = " and ".join(f"{key_id} ({counted(count, 'secret')})" for key_id, count in absent.items())
        raise Conflict(
            f"Wrong vault key: this Hub's database needs the key {wanted}, "
            f"and {key_source_name()} holds only {', '.join(held_key_ids())}. No secret has been touched.",
            "Put the right key there, or in HUB_VAULT_KEYS on every node. If it is gone for good, run "
            f"`hubctl manage give_up_vault_key {' '.join(absent)}` and enter the secrets again.",
        )
    VaultKey.objects.update_or_create(id=held_key_ids()[0], defaults={"is_lost": False})


def reseal() -> int:
    """Moves every secret to the newest key while the Hub runs, and returns how many it moved."""
    require_keys()
    newest, *older = held_key_ids()
    moved = 0
    for rows, field in _sealed_columns(installed_apps):
        outdated = rows.filter(vault_key_id__in=[bytes.fromhex(key_id) for key_id in older if key_id != newest])
        ids = list(outdated.values_list("pk", flat=True))
        for start in range(0, len(ids), _BATCH):
            with change():
                for pk, sealed in outdated.filter(pk__in=ids[start : start + _BATCH]).values_list("pk", field):
                    # A damaged secret stays as it is, and still counts as needing its key.
                    with suppress(vault.Unopenable):
                        # A token may be refreshed outside a change, and then the newer token must stay.
                        moved += rows.filter(pk=pk, **{field: sealed}).update(**{field: vault.resealed(sealed)})
    VaultKey.objects.filter(id__in=older).exclude(id=newest).delete()
    return moved


def give_up(key_id: str) -> None:
    """Lets the Hub start without the key. Its secrets stay, and open again should it turn up."""
    VaultKey.objects.update_or_create(id=key_id, defaults={"is_lost": True})


def _sealed_columns(apps: Apps) -> Iterator[tuple[QuerySet[Any], str]]:
    for model in apps.get_models():
        for field in model._meta.fields:
            if isinstance(field, BinaryField) and "sealed" in field.name and not model._meta.proxy:
                key_id = Substr(field.name, 1, KEY_ID_BYTES, output_field=BinaryField())
                yield model._base_manager.annotate(vault_key_id=key_id).exclude(vault_key_id=None), field.name
