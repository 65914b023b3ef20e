from __future__ import annotations

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest


class ClosedSignUp(DefaultAccountAdapter):  # type: ignore[misc]
    """Accounts come from invitations and operators only."""

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False
