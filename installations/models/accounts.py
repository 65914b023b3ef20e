"""The accounts under which the Hub calls a server, and the tools that each was shown."""

from __future__ import annotations

from typing import Self

from django.db import models
from django.db.models import QuerySet
from django.utils import timezone

from installations.models.installations import Installation, Value, with_personal_keys
from installations.models.oauth import Connection
from installations.tools import versions
from workspaces.models import User


class _Accounts(QuerySet["Account"]):
    def in_use(self) -> Self:
        """Leaves out accounts with no credential left, or from before the Installation's `accounts` changed."""
        uses_oauth = models.Q(installation__server__current__manifest__auth__type="oauth")
        signs_in = uses_oauth & models.Q(installation__accounts=Installation.Accounts.PERSONAL)
        has_keys = with_personal_keys("installation__")
        its_own = {"installation": models.OuterRef("installation"), "member": models.OuterRef("member")}
        return self.filter(
            (signs_in & models.Exists(Connection.objects.filter(**its_own, lost="")))
            | (has_keys & models.Exists(Value.objects.filter(**its_own)))
            | (~signs_in & ~has_keys & models.Q(member=None))
        )


class Account(models.Model):
    """The identity under which the Hub calls a server: the Installation's shared one, or one member's.

    An Account outlives its credentials, so that reconnecting starts no new first list of tools.
    """

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="server_accounts")
    # Null for the shared account, whether or not the server wants a credential.
    member = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    pinned_at = models.DateTimeField(null=True, blank=True)
    # Set once it has signed in, or the server refused it the list without. Then offered OAuth is no longer optional.
    must_sign_in = models.BooleanField(default=False)
    # As on the Installation, for the checks that concern only this member.
    checks_asked = models.PositiveIntegerField(default=0)
    checks_done = models.PositiveIntegerField(default=0)
    # When the account's last check began.
    checked_at = models.DateTimeField(null=True, blank=True)
    # What that check found wrong with a member's own account. A problem for everyone is on the Installation.
    check_code = models.CharField(max_length=20, blank=True)
    check_problem = models.TextField(blank=True)
    # The URL to which the last check of any of the Installation's accounts was redirected, if the server could use it.
    redirect_target = models.TextField(blank=True)
    # A sentence for each flaw that costs agents a tool, as the last check that passed found them.
    list_flaws = models.JSONField(default=list, blank=True)
    # Set if the list's last page has a cursor that leads to nothing new: a tool of that page, and if the cursor is "".
    last_page_tool = models.CharField(max_length=256, blank=True)
    ends_at_empty_cursor = models.BooleanField(default=False)
    # Those of "prompts" and "resources" that the server offered to no kind of client at that check.
    missing_features = models.JSONField(default=list, blank=True)
    # Set while the account's calls fail.
    calls_code = models.CharField(max_length=20, blank=True)
    calls_problem = models.TextField(blank=True)
    calls_failed_at = models.DateTimeField(null=True, blank=True)

    objects = _Accounts.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["installation", "member"], name="one_server_account_per_member"),
            models.UniqueConstraint(
                fields=["installation"], condition=models.Q(member=None), name="one_shared_server_account"
            ),
        ]

    def __str__(self) -> str:
        return str(self.member or "shared")

    @property
    def warnings(self) -> list[str]:
        """What its Installation's state says of it while calls still work."""
        return list(self.list_flaws)


class ToolPin(models.Model):
    """One version of a tool or of a server's instructions. Accounts and clients may be shown different versions."""

    class Kind(models.TextChoices):
        TOOL = versions.TOOL
        INSTRUCTIONS = versions.INSTRUCTIONS

    class State(models.TextChoices):
        # Approved only for the accounts whose first list it was in.
        FIRST_LIST = "first_list", "First list"
        APPROVED = "approved"
        WAITING = "waiting"
        DECLINED = "declined"
        # The server stopped offering this version before anyone decided.
        WITHDRAWN = "withdrawn"

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="tool_pins")
    kind = models.CharField(max_length=12, choices=Kind)
    name = models.CharField(max_length=256)
    sha256 = models.CharField(max_length=64)
    # The exact JSON text that was hashed.
    definition = models.TextField()
    # What its annotations say, with MCP's defaults.
    read_only = models.BooleanField(default=False)
    destructive = models.BooleanField(default=True)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    decided_at = models.DateTimeField(null=True, blank=True)
    first_shown_to = models.ForeignKey(Account, models.SET_NULL, null=True, blank=True, related_name="+")
    # True until one of the Hub's own checks finds this version.
    only_sessions = models.BooleanField("only shown to Sessions", default=False)
    seen_at = models.DateTimeField("first seen", default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["installation", "sha256"], name="one_pin_per_hash")]
        indexes = [models.Index(fields=["installation"], condition=models.Q(state="waiting"), name="waiting_tool_pins")]

    def __str__(self) -> str:
        return self.name


class Sighting(models.Model):
    """An account was shown a version of a tool. While that version is not approved, the tool is blocked for it."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="sightings")
    # The Session that was shown the version, and is alone blocked by it. Null if the Hub's own check found it.
    session_id = models.UUIDField(null=True, blank=True)
    kind = models.CharField(max_length=12, choices=ToolPin.Kind)
    name = models.CharField(max_length=256)
    # Not a key to the pin: when too many wait and one is dropped, the block must stay.
    sha256 = models.CharField(max_length=64)
    # False once a later check no longer found the version.
    is_current = models.BooleanField(default=True)
    # Whether the version came in the account's first list.
    is_approved = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
