from __future__ import annotations

from typing import Self

from django.db import models
from django.db.models import QuerySet
from django.utils import timezone

from formats.manifests.definition import Slot
from installations.tools import versions
from packages.models import Server
from workspaces.models import Repo, User, Workspace
from workspaces.permissions import Action


class Installation(models.Model):
    class Scope(models.TextChoices):
        REPOS = "repos", "Some Repos"
        WORKSPACE = "workspace", "A whole Workspace"
        GLOBAL = "global", "Every Workspace"

    class Accounts(models.TextChoices):
        SHARED = "shared", "One shared account"
        PERSONAL = "personal", "Each member's own account"

    server = models.ForeignKey(Server, models.PROTECT, related_name="installations")
    name = models.CharField(max_length=80)
    qualifier = models.CharField(max_length=64, db_index=True)
    scope = models.CharField(max_length=10, choices=Scope)
    # Null for a global Installation.
    workspace = models.ForeignKey(Workspace, models.PROTECT, null=True, blank=True, related_name="installations")
    repos = models.ManyToManyField(Repo, blank=True, related_name="installations")
    # The Repos that would inherit the Installation, and have turned it off.
    off_for = models.ManyToManyField(Repo, blank=True, related_name="turned_off")
    # Patterns. Null allows every tool.
    allowed_tools = models.JSONField(null=True, blank=True)
    tools_only = models.BooleanField(default=False)
    accounts = models.CharField(max_length=10, choices=Accounts, default=Accounts.SHARED)
    created_at = models.DateTimeField(default=timezone.now)

    # A check counts only if no later one was asked for while it ran.
    checks_asked = models.PositiveIntegerField(default=0)
    checks_done = models.PositiveIntegerField(default=0)
    checked_at = models.DateTimeField(null=True, blank=True)
    # The Gateway's error code and sentence for the problem that the Hub last found. Empty if there was none.
    check_code = models.CharField(max_length=20, blank=True, db_index=True)
    check_problem = models.TextField(blank=True)
    # The issuers that the Endpoint did not list when someone last tried to connect, separated by spaces.
    unlisted_issuers = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name", "id"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(scope="global", workspace=None)
                | (~models.Q(scope="global") & models.Q(workspace__isnull=False)),
                name="only_global_installations_lack_a_workspace",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def managed_by(self) -> str:
        """Who may change it, in words for a message."""
        return "an operator" if self.workspace_id is None else "a maintainer"

    @property
    def cache_subject(self) -> str:
        return f"installation:{self.pk}"

    @property
    def is_personal(self) -> bool:
        return self.accounts == self.Accounts.PERSONAL

    @property
    def right_to_connect(self) -> Action:
        """The right that connecting an account or testing the Installation needs."""
        return Action.CONNECT_OWN_ACCOUNT if self.is_personal else Action.MANAGE_INSTALLATIONS

    def reached_repos(self) -> QuerySet[Repo]:
        """The Repos that the Installation is on for."""
        if self.scope == self.Scope.REPOS:
            return self.repos.all()
        inheriting = Repo.objects.filter(workspace=self.workspace_id) if self.workspace_id else Repo.objects.all()
        return inheriting.exclude(turned_off=self)


class Value(models.Model):
    """A header secret's value, sealed for its slot."""

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="values")
    origin = models.CharField(max_length=300)
    key = models.CharField(max_length=64)
    header = models.CharField(max_length=128)
    sealed = models.BinaryField()
    # A maintainer's choice of whether echoes of this value are masked. Null leaves it to formats.credential_detection.
    masked = models.BooleanField(null=True, blank=True)
    set_by = models.CharField(max_length=150)
    set_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["installation", "key"], name="one_value_per_key")]

    def __str__(self) -> str:
        return self.key

    @property
    def slot(self) -> Slot:
        return Slot(self.origin, self.key, self.header)


class _Accounts(QuerySet["Account"]):
    def in_use(self) -> Self:
        """Leaves out accounts that are disconnected, or date from before the Installation's `accounts` changed."""
        uses_oauth = models.Q(installation__server__current__manifest__auth__type="oauth")
        is_personal = uses_oauth & models.Q(installation__accounts=Installation.Accounts.PERSONAL)
        connected = Connection.objects.filter(
            installation=models.OuterRef("installation"), member=models.OuterRef("member"), lost=""
        )
        return self.filter((is_personal & models.Exists(connected)) | (~is_personal & models.Q(member=None)))


class Account(models.Model):
    """The identity under which the Hub calls a server: the Installation's shared one, or one member's.

    An Account outlives its credentials, so that reconnecting starts no new first list of tools.
    """

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="server_accounts")
    # Null for the shared account, whether or not the server wants a credential.
    member = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    pinned_at = models.DateTimeField(null=True, blank=True)
    # When the account's last check began.
    checked_at = models.DateTimeField(null=True, blank=True)
    # What that check found wrong with a member's own account. A problem for everyone is on the Installation.
    check_code = models.CharField(max_length=20, blank=True)
    check_problem = models.TextField(blank=True)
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


class OAuthRow(models.Model):
    """The base of the rows that hold an Installation's OAuth secrets, sealed for one origin and one issuer."""

    installation = models.ForeignKey(Installation, models.CASCADE, related_name="%(class)ss")
    origin = models.CharField(max_length=300)
    issuer = models.CharField(max_length=2048)
    sealed = models.BinaryField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.installation} at {self.issuer}"


class OAuthClient(OAuthRow):
    """The Hub's client at the issuer: registered by the Hub, or entered by hand."""

    client_id = models.CharField(max_length=2048)
    by_hand = models.BooleanField(default=False)

    class Meta:
        verbose_name = "OAuth client"
        constraints = [models.UniqueConstraint(fields=["installation"], name="one_client_per_installation")]


class Connection(OAuthRow):
    """An OAuth account's tokens."""

    # Null for the shared account.
    member = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="connections")
    connected_by = models.CharField(max_length=150)
    connected_at = models.DateTimeField(default=timezone.now)
    scopes = models.JSONField(default=list)
    # Scopes that the server has asked for since. Null while it asks for none.
    wanted_scopes = models.JSONField(null=True, blank=True)
    # Why the account needs reconnecting. Empty while it works.
    lost = models.TextField(blank=True)
    # A lease: only the process that set it refreshes the tokens. After a failure it delays the next attempt.
    refreshing_until = models.DateTimeField(null=True, blank=True)
    refresh_problem = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["installation", "member"], name="one_account_per_member"),
            models.UniqueConstraint(
                fields=["installation"], condition=models.Q(member=None), name="one_shared_account"
            ),
        ]


class SignIn(OAuthRow):
    """An unfinished OAuth sign-in, by browser or by device code."""

    member = models.ForeignKey(User, models.CASCADE, related_name="+")
    state_digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    # A lease that a callback or a poll takes, so that no second one handles the same sign-in.
    busy_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "sign-in"


class OAuthOverride(models.Model):
    """An operator's exceptions for a server whose OAuth departs from the standard. They hold for one origin."""

    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="oauth_override")
    origin = models.CharField(max_length=300)
    accept_issuer_mismatch = models.BooleanField(default=False)
    resource = models.CharField(max_length=2048, blank=True)
    omit_resource = models.BooleanField(default=False)

    class Meta:
        verbose_name = "OAuth override"

    def __str__(self) -> str:
        return str(self.pk)
