"""The three fields by which the console and admin edit `users`: `who`, `user_members` and `user_groups`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django import forms

from installations.models import Installation
from installations.users.lists import Users

USERS_FIELDS = ("who", "user_members", "user_groups")


def who_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        label="Who may use it",
        required=False,
        initial="everyone",
        widget=forms.RadioSelect,
        choices=[("everyone", "Everyone whose Session gets it"), ("some", "Only these members and groups")],
        help_text="This binds maintainers and operators too, and reaches running Sessions at once.",
    )


def stored_users(installation: Installation) -> dict[str, Any]:
    return {
        "who": "everyone" if installation.is_for_everyone else "some",
        "user_members": list(installation.user_members.all()),
        "user_groups": list(installation.user_groups.all()),
    }


def chosen_users(typed: Mapping[str, Any]) -> Users | None:
    if typed["who"] == "everyone":
        return None
    return Users(members=list(map(str, typed["user_members"])), groups=list(map(str, typed["user_groups"])))
