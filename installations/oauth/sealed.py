"""Seals OAuth's secrets like header values: for one Installation, origin, issuer and person."""

from __future__ import annotations

from typing import TypeVar

from pydantic import BaseModel

from core import vault
from installations.models import OAuthRow

_Secret = TypeVar("_Secret", bound=BaseModel)


def seal_into(row: OAuthRow, secret: BaseModel) -> None:
    row.sealed = vault.seal(secret.model_dump_json(), _vault_place(row))


def unseal_row(row: OAuthRow, kind: type[_Secret]) -> _Secret:
    return kind.model_validate_json(vault.unseal(row.sealed, _vault_place(row)))


def _vault_place(row: OAuthRow) -> tuple[str, ...]:
    member_id = getattr(row, "member_id", None)
    return type(row).__name__, str(row.installation_id), row.origin, row.issuer, str(member_id or "")
