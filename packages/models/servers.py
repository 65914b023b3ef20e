"""MCP servers, their Revisions and their icons."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from django.db import models
from django.utils import timezone

from formats.hosted.origins import SHORT_DIGEST_LENGTH, is_hosted, server_and_digest
from formats.manifests.definition import Definition, Package, pin_label
from formats.registry.publishers import publisher_in_words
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


class HasPublisher(models.Model):
    """Who listed a server in the MCP Registry. They vouch only for the URL or package that they listed."""

    # The namespace of the server's name there, such as io.github.acme.
    publisher = models.CharField(max_length=200, blank=True)
    # The `listed_as` of the definition that was read from there.
    published_url = models.CharField(max_length=2048, blank=True)

    class Meta:
        abstract = True

    @property
    def definition(self) -> Definition:
        raise NotImplementedError

    @property
    def publication(self) -> dict[str, str]:
        return {"publisher": self.publisher, "published_url": self.published_url}

    @property
    def publisher_label(self) -> str:
        publisher = self.publisher and self.publisher_of(self.definition)
        return publisher and f"Listed in the MCP Registry by {publisher_in_words(publisher)}"

    def publisher_of(self, definition: Definition) -> str:
        """The path counts as well as the origin, because one host may serve the servers of many publishers."""
        return self.publisher if definition.listed_as == self.published_url.rstrip("/") else ""


class Server(HasSource, HasPublisher):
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
    # The newer version that packages.newer_versions found, if any. A hosted server's ref is that version.
    newer_ref = models.CharField(max_length=1024, blank=True)
    newer_label = models.CharField(max_length=1024, blank=True)
    # Of a hosted server: the Workspaces and limits of the build that was withdrawn last, for the next one.
    last_restrictions = models.JSONField(default=dict, blank=True, editable=False)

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
    def url(self) -> str:
        return self.definition.url

    @property
    def icon_path(self) -> str | None:
        return f"/icons/{self.icon_sha256}" if self.icon_sha256 else None


class Revision(models.Model):
    """One immutable definition of an MCP server."""

    server = models.ForeignKey(Server, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    # A remote Hub-only server has no version, and only a package from git a ref and a commit.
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

    @property
    def short_digest(self) -> str:
        """Of a hosted server's build, and otherwise empty. It does not need the manifest."""
        return server_and_digest(self.origin)[1][:SHORT_DIGEST_LENGTH] if is_hosted(self.origin) else ""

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
