"""Admin pages for the keys that sign the Hub's workload identity tokens."""

from __future__ import annotations

import json

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from operators.common.actions import RowAction, run_action
from operators.common.base import HubAdmin
from operators.common.display import preformatted
from policy.identity.workload_tokens import replace_keys
from policy.models import SigningKey
from workspaces.models import User

_REPLACING = (
    "For a key that may have leaked. Every key is destroyed, not only those selected, and a new one signs at once. "
    "Servers that use workload identity refuse the Hub until they fetch its key set again."
)


@admin.register(SigningKey)
class SigningKeyAdmin(HubAdmin[SigningKey]):
    list_display = ["kid", "signs_from"]
    list_filter = ["signs_from"]
    search_fields = ["kid"]
    details = ("public_key",)
    actions = ["replace_all"]

    def public_key(self, key: SigningKey) -> str:
        return preformatted(json.dumps(key.public_jwk, indent=2))

    @admin.action(description="Replace all keys")
    def replace_all(self, request: HttpRequest, selected: QuerySet[SigningKey]) -> HttpResponse | None:
        def replace(key: SigningKey, actor: User) -> None:
            # The first call has destroyed the others too.
            if SigningKey.objects.filter(pk=key.pk).exists():
                replace_keys(actor=actor)

        row_action = RowAction("Replace all keys", "Replaced", _REPLACING)
        return run_action(self, request, SigningKey.objects.all(), row_action, replace)
