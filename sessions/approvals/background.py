"""What the Hub knows around an Approval that helps a person to decide it: the rule that asked, and the tool."""

from __future__ import annotations

import json

from django.db.models import Q

from installations.models import Account, Sighting, ToolPin
from policy.call_rules.rules import Rule, Then, stored_rules
from sessions.models import Approval


def asking_rule(approval: Approval) -> Rule | None:
    """The rule that has its number now, if that asks. The rules may have been edited since the call."""
    rules = stored_rules(approval.installation.rules) if approval.installation else ()
    return next((rule for n, rule in enumerate(rules, 1) if n == approval.rule_number and rule.then is Then.ASK), None)


def pinned_description(approval: Approval) -> str:
    """From the newest approved version of the tool that the member's account was shown, and no other account's."""
    accounts = Account.objects.in_use().filter(
        Q(member=None) | Q(member=approval.session.member_id), installation=approval.installation_id
    )
    shown = Sighting.objects.filter(account__in=accounts, name=approval.tool)
    is_approved = Q(state=ToolPin.State.APPROVED, sha256__in=shown.values("sha256"))
    is_approved |= Q(state=ToolPin.State.FIRST_LIST, sha256__in=shown.filter(is_approved=True).values("sha256"))
    pins = ToolPin.objects.filter(is_approved, installation=approval.installation_id, kind=ToolPin.Kind.TOOL)
    definition = pins.order_by("pk").values_list("definition", flat=True).last()
    description = json.loads(definition).get("description") if definition else None
    return description if isinstance(description, str) else ""
