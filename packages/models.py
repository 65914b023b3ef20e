from __future__ import annotations

import uuid
from functools import cached_property
from typing import Any, ClassVar

from django.db import models
from django.utils import timezone

from formats.manifests.definition import Definition, Package, pin_label
from workspaces.models import User, Workspace


class SourceKind(models.TextChoices):
    GIT = "git", "Git"
    UPLOAD = "upload", "Upload"
    HUB = "hub", "Hub-only"
    PLUGIN = "plugin", "Plugin"


class HasSource(models.Model):
    """Where a package comes from. An Upgrade must come from the same place."""

    source_kind = models.CharField("source", max_length=10, choices=SourceKind)
    git_url = models.CharField(max_length=2048, blank=True)
    git_folder = models.CharField(max_length=1024, blank=True)

    class Meta:
        abstract = True

    @property
    def source(self) -> dict[str, str]:
        return {"source_kind": self.source_kind, "git_url": self.git_url, "git_folder": self.git_folder}

    @property
    def source_label(self) -> str:
        if self.source_kind == SourceKind.GIT:
            return f"{self.git_url} (folder {self.git_folder})" if self.git_folder else self.git_url
        return {"upload": "an upload", "plugin": "a plugin"}.get(self.source_kind, "this Hub")


class Server(HasSource):
    # A package's name, hub:<slug>, or plugin:<workspace>/<plugin>/<server>.
    id = models.CharField(max_length=214, primary_key=True)
    # Null only while the first Revision is being saved.
    # Not one-to-one: Django would link each pair that it reads both ways, and only a full collection frees those.
    current = models.ForeignKey("Revision", models.SET_NULL, null=True, related_name="+")
    # Set for a plugin's server, which only that Workspace sees.
    workspace = models.ForeignKey(Workspace, models.PROTECT, null=True, blank=True, related_name="+")
    added_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    added_at = models.DateTimeField(default=timezone.now)
    icon_sha256 = models.CharField(max_length=64, blank=True, db_index=True)
    # The newer version that packages.newer_versions found in git, if any.
    newer_ref = models.CharField(max_length=1024, blank=True)
    newer_label = models.CharField(max_length=1024, blank=True)

    class Meta:
        ordering = ["id"]
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.id

    @property
    def revision(self) -> Revision:
        assert self.current is not None
        return self.current

    @property
    def definition(self) -> Definition:
        return self.revision.definition

    @property
    def icon_path(self) -> str | None:
        return f"/icons/{self.icon_sha256}" if self.icon_sha256 else None


class Revision(models.Model):
    """One immutable definition of an MCP server."""

    server = models.ForeignKey(Server, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    # A Hub-only server has no version, and only a package from git a ref and a commit.
    version = models.CharField(max_length=256, blank=True)
    git_ref = models.CharField(max_length=1024, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    manifest = models.JSONField()
    # Copied from the manifest, for queries.
    display_name = models.CharField(max_length=80)
    origin = models.CharField(max_length=300, db_index=True)
    made_by = models.CharField(max_length=150)
    made_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["server_id", "-number"]
        constraints = [models.UniqueConstraint(fields=["server", "number"], name="one_revision_per_number")]

    def __str__(self) -> str:
        return f"{self.server_id} {self.pin}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        assert self._state.adding, "a Revision never changes"
        super().save(*args, **kwargs)

    @cached_property
    def definition(self) -> Definition:
        return Definition.from_stored(self.manifest)

    @property
    def pin(self) -> str:
        return pin_label(self.version, self.commit) or f"revision {self.number}"

    def package(self) -> Package:
        icon_file = IconFile.objects.filter(revision=self).values_list("content", flat=True).first()
        return Package(self.server_id, self.version, self.definition, self.commit, bytes(icon_file or b"") or None)


class IconFile(models.Model):
    """The file at a package's icon path, unchecked and never served."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True)
    content = models.BinaryField()

    def __str__(self) -> str:
        return str(self.revision)


class Icon(models.Model):
    server = models.OneToOneField(Server, models.CASCADE, primary_key=True)
    content = models.BinaryField()
    content_type = models.CharField(max_length=40)

    def __str__(self) -> str:
        return str(self.pk)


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

    def same_contents(self) -> models.Q:
        """A filter for those Drafts of the same subject that would make the same change."""
        raise NotImplementedError


class Draft(BaseDraft, HasSource):
    """A package or a Hub-only definition, which would add, upgrade or edit an MCP server."""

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

    # What was read.
    name = models.CharField(max_length=214, blank=True)
    version = models.CharField(max_length=256, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    manifest = models.JSONField(null=True)
    icon_file = models.BinaryField(null=True)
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
    def request_words(self) -> str:
        return f"to upgrade {self.name}"

    def same_subject(self) -> models.Q:
        return models.Q(name=self.name)

    def same_contents(self) -> models.Q:
        return models.Q(version=self.version, commit=self.commit, manifest=self.manifest, base=self.base_id)

    def package(self) -> Package:
        assert self.manifest is not None
        icon_file = self.icon_file and bytes(self.icon_file)
        return Package(self.name, self.version, Definition.from_stored(self.manifest), self.commit, icon_file or None)
