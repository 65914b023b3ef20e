from __future__ import annotations

import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from core import links
from formats.lifetimes import lifetime_in_words
from installations.models import Installation
from packages.models import Revision
from plugins.models import Plugin, PluginVersion
from policy.call_rules.narrowing import Narrowing
from workspaces.models import Repo, User, Workspace

SLEEPS_AFTER = timedelta(minutes=15)
ENDS_AFTER_ASLEEP = timedelta(days=30)


class Session(models.Model):
    class State(models.TextChoices):
        RUNNING = "running", "Running"
        ASLEEP = "asleep", "Asleep"
        ENDED = "ended", "Ended"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    member = models.ForeignKey(User, models.CASCADE, related_name="sessions")
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="sessions")
    repo = models.ForeignKey(Repo, models.CASCADE, null=True, blank=True, related_name="sessions")
    name = models.CharField(max_length=80, blank=True)
    # Whether it gets GitHub tokens in place of the member's.
    is_confined = models.BooleanField("confined", default=False)
    # Whether the one URL lists two tools that search and call the others, in place of them all.
    has_search = models.BooleanField("tool search", default=False)
    # Whether a client's sign-in started it. Such a Session has servers, and no plugins' files.
    is_for_client = models.BooleanField("signed-in client", default=False)
    # Set if that sign-in was for one server's own URL.
    only_qualifier = models.CharField(max_length=64, blank=True)
    # Patterns over `<qualifier>__<tool>`. Null is every tool.
    only = models.JSONField("only these tools", null=True, blank=True)
    is_read_only = models.BooleanField("read-only", default=False)
    # Set if it was started with a lifetime. It has ended from then on, though `ended_at` is written a little later.
    ends_at = models.DateTimeField("time limit", null=True, blank=True)
    # Whether "Try a tool" started it for one call. It has a token only while that call is being sent.
    is_trial = models.BooleanField("for trying a tool", default=False)
    started_at = models.DateTimeField(default=timezone.now, db_index=True)
    pinned_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now)
    # Set when someone put it to sleep. An idle one is Asleep without it.
    slept_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-started_at"]
        indexes = [
            models.Index(
                fields=["ends_at"], name="sessions_yet_to_end", condition=models.Q(ended_at=None, ends_at__isnull=False)
            )
        ]

    def __str__(self) -> str:
        return self.name or str(self.pk)[:8]

    @property
    def cache_subject(self) -> str:
        return f"session:{self.pk}"

    @property
    def gateway_url(self) -> str:
        return links.gateway(self.only_qualifier) if self.only_qualifier else links.one_url()

    @property
    def narrowing(self) -> Narrowing:
        return Narrowing.of(self.only, self.is_read_only)

    @property
    def lifetime_seconds(self) -> int | None:
        return round((self.ends_at - self.started_at).total_seconds()) if self.ends_at else None

    @property
    def limits_in_words(self) -> str:
        lifetime = f"for {lifetime_in_words(self.lifetime_seconds)}" if self.lifetime_seconds else ""
        return ", ".join(filter(None, [str(self.narrowing), lifetime]))

    @property
    def is_out_of_time(self) -> bool:
        """Whether it reached the end of its lifetime before anyone ended it."""
        return self.ends_at is not None and self.ends_at <= (self.ended_at or timezone.now())

    def may_have(self, qualifier: str) -> bool:
        return self.only_qualifier in ("", qualifier)

    def may_use(self, qualifier: str) -> bool:
        """A server that narrowing leaves out is still pinned, so that a call of it is told why it is denied."""
        return self.may_have(qualifier) and self.narrowing.reaches(qualifier)

    @property
    def state(self) -> State:
        now = timezone.now()
        asleep_since = self.slept_at or self.last_seen_at + SLEEPS_AFTER
        if self.ended_at or self.is_out_of_time or now >= asleep_since + ENDS_AFTER_ASLEEP:
            return self.State.ENDED
        return self.State.ASLEEP if self.slept_at or now >= asleep_since else self.State.RUNNING


class SessionToken(models.Model):
    """One bearer token of a Session. Ending the Session ends all of its tokens."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    made_at = models.DateTimeField(default=timezone.now)
    # Null for a token that lasts as long as its Session.
    expires_at = models.DateTimeField(null=True, blank=True)
    # Set for a token that opens one server's own URL, and no other.
    only_qualifier = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return f"A token of {self.session_id}"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Pin(models.Model):
    """What a qualifier means to one Session, until it restarts or wakes."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="pins")
    qualifier = models.CharField(max_length=64)
    installation = models.ForeignKey(Installation, models.CASCADE, related_name="+")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="+")

    class Meta:
        ordering = ["qualifier"]
        constraints = [models.UniqueConstraint(fields=["session", "qualifier"], name="one_pin_per_qualifier")]

    def __str__(self) -> str:
        return self.qualifier


class PluginPin(models.Model):
    """The version of a plugin that one Session has, until it restarts or wakes."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="plugin_pins")
    plugin = models.ForeignKey(Plugin, models.CASCADE, related_name="+")
    version = models.ForeignKey(PluginVersion, models.PROTECT, related_name="session_pins")
    # The plugin's, as it was then.
    replace = models.JSONField(default=dict)

    class Meta:
        ordering = ["plugin__position"]
        constraints = [models.UniqueConstraint(fields=["session", "plugin"], name="one_pin_per_plugin")]

    def __str__(self) -> str:
        return str(self.version)
