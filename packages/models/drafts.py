"""Drafts: what the Hub read, and shows for confirmation."""

from __future__ import annotations

import uuid
from typing import ClassVar

from django.db import models
from django.utils import timezone

from formats.manifests.definition import Definition, Package
from formats.urls.origins import origin_of
from packages.models.servers import HasPublisher, HasSource, Revision, Server
from workspaces.models import User, Workspace


class BaseDraft(models.Model):
    """What the Hub read, and shows for confirmation. packages.draft_lifecycle has the rules for every kind."""

    class State(models.TextChoices):
        READING = "reading"
        READY = "ready"
        REFUSED = "refused"

    # The job that reads a Draft of this kind, and what messages call the thing that it reads.
    READ_JOB: ClassVar[str]
    SOURCE_NOUN: ClassVar[str]
    # The fields that are emptied once the Draft has been read.
    UPLOAD_FIELDS: ClassVar[tuple[str, ...]] = ()

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    reader = models.ForeignKey(User, models.CASCADE)
    state = models.CharField(max_length=10, choices=State, default=State.READING)
    problems = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(db_index=True)
    # Set once the reader, who may not confirm the Draft, has asked those who may.
    requested_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True
        ordering = ["-created_at"]

    @property
    def request_words(self) -> str:
        """What follows "the request of Ada" in the change log."""
        raise NotImplementedError

    @property
    def log_workspace(self) -> Workspace | None:
        """The Workspace whose members may read about the request in the change log. None is everyone."""
        return None

    def same_subject(self) -> models.Q:
        """A filter for the Drafts that are about the same server or plugin."""
        raise NotImplementedError


class Draft(BaseDraft, HasSource, HasPublisher):
    """A package or a Hub-only definition, which would add, upgrade or edit an MCP server."""

    class EnteredAs(models.TextChoices):
        URL = "url", "URL"
        FOLDER = "folder"

    READ_JOB = "packages.read_draft"
    SOURCE_NOUN = "package"
    UPLOAD_FIELDS = ("archive", "package_json", "kndl_json")

    # For each person, by id, the fingerprint of the preview that they saw last.
    previews = models.JSONField(default=dict)
    # For each person, by id, digests of what that preview said would stop working.
    stops_shown = models.JSONField(default=dict)

    # What there is to read. Uploads are dropped once read.
    git_ref = models.CharField(max_length=1024, blank=True)
    archive = models.BinaryField(null=True)
    package_json = models.BinaryField(null=True)
    kndl_json = models.BinaryField(null=True)
    # Set where the source's kind does not say it: a bare URL may turn out to be a repo, and an upload is dropped.
    entered_as = models.CharField(max_length=10, choices=EnteredAs, blank=True)
    # Whether the name was made up from the URL, so that the server's own title may replace it.
    is_name_proposed = models.BooleanField(default=False)

    # What was read.
    name = models.CharField(max_length=214, blank=True)
    version = models.CharField(max_length=256, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    manifest = models.JSONField(null=True)
    icon_file = models.BinaryField(null=True)
    # Sentences on what the Hub found out, and what it left out.
    notes = models.JSONField(default=list)
    # The value of the probe's Verdict, if the server was asked.
    finding = models.CharField(max_length=20, blank=True)
    # Whether a repo that was refused as a package holds a plugin or a marketplace.
    holds_plugins = models.BooleanField(default=False)
    # The server that the Draft must upgrade, if it was begun as an Upgrade or an edit.
    meant_for = models.CharField(max_length=214, blank=True)
    # For an edit of a Hub-only server, the Revision that the editor began from.
    base = models.ForeignKey(Revision, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta(BaseDraft.Meta):
        default_related_name = "drafts"

    def __str__(self) -> str:
        return self.name or str(self.pk)

    @property
    def display_name(self) -> str:
        return str(self.manifest["displayName"]) if self.manifest else str(self)

    @property
    def url(self) -> str:
        return str(self.manifest["mcp"]["url"]) if self.manifest else ""

    @property
    def definition(self) -> Definition:
        assert self.manifest is not None
        return Definition.from_stored(self.manifest)

    @property
    def is_hosted(self) -> bool:
        return bool(self.manifest and "program" in self.manifest["mcp"])

    @property
    def whereabouts(self) -> str:
        """For people: the server's URL, or a hosted server's package."""
        program = self.definition.program if self.manifest else None
        return program.package_label if program else self.url

    def server_with_same_url(self) -> Server | None:
        """For a Draft that adds a Hub-only server, one at its URL that everyone on the Hub can already install."""
        if self.meant_for or self.source_kind != "hub" or self.is_hosted:
            return None
        nearby = Server.objects.filter(workspace=None, current__origin=origin_of(self.url)).select_related("current")
        return next((each for each in nearby if each.url.rstrip("/") == self.url.rstrip("/")), None)

    @property
    def request_words(self) -> str:
        return f"to upgrade {self.name}"

    def same_subject(self) -> models.Q:
        return models.Q(name=self.name)

    def package(self) -> Package:
        icon_file = self.icon_file and bytes(self.icon_file)
        return Package(self.name, self.version, self.definition, self.commit, icon_file or None)
