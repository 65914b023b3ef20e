"""Decides whether a member is among an Installation's `users`. That binds maintainers and operators too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import OuterRef, Q

from formats.refusal import Forbidden
from installations.models import Installation
from policy.failures.denial import Code, Denial
from workspaces.models import User


def open_to(member_id: int | OuterRef, prefix: str = "") -> Q:
    """A filter for the Installations that the member may use. `prefix` leads to them, such as "installation__"."""
    by_name = Installation.user_members.through.objects.filter(user=member_id)
    by_group = Installation.user_groups.through.objects.filter(group__members=member_id)
    return (
        Q(**{f"{prefix}is_for_everyone": True})
        | Q(**{f"{prefix}pk__in": by_name.values("installation")})
        | Q(**{f"{prefix}pk__in": by_group.values("installation")})
    )


def closed_to(member_id: int, installations: Iterable[Installation]) -> set[int]:
    """The ids of those that the member may not use. One query, or none if all are for everyone."""
    limited = [each.pk for each in installations if not each.is_for_everyone]
    return set(Installation.objects.filter(~open_to(member_id), pk__in=limited).values_list("pk", flat=True))


def users_among(member_ids: Iterable[int], installations: Iterable[Installation]) -> dict[int, set[int]]:
    """By the id of each Installation that is not for everyone, those of the members who may use it. Two queries."""
    limited, found = [each.pk for each in installations if not each.is_for_everyone], defaultdict(set)
    for path in ("user_members", "user_groups__members"):
        rows = Installation.objects.filter(pk__in=limited, **{f"{path}__in": member_ids})
        for pk, member_id in rows.values_list("pk", path):
            found[pk].add(member_id)
    return found


def may_use(installation: Installation, member: User) -> bool:
    return not closed_to(member.pk, [installation])


def why_closed(installation: Installation, username: str) -> str:
    """It names none of those who may, since an agent reads it."""
    whom = "an operator" if installation.workspace_id is None else "a maintainer of its Workspace"
    return f"{installation} is only for some members and groups, and {username} is not among them: ask {whom}."


def outside_users(installation: Installation, username: str) -> Denial:
    return Denial(Code.NOT_INSTALLED, why_closed(installation, username))


def require_user(installation: Installation, member: User) -> None:
    if not may_use(installation, member):
        raise Forbidden(why_closed(installation, member.username))
