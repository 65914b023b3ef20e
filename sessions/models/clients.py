"""MCP clients and their sign-ins. A sign-in's refresh tokens are the toolkit's, with its Session's id as the family."""

from __future__ import annotations

from django.db import models
from django.utils import timezone
from oauth2_provider.models import AbstractApplication, AbstractGrant

from core import links
from formats.urls.origins import host_of
from formats.urls.redirect_uris import Destination, read_address
from sessions.models.sessions import Session
from workspaces.models import Repo, Workspace


class Client(AbstractApplication):
    """A program that registered itself, or whose metadata document was read. `client_secret` holds a digest."""

    # For a client that must sign its token requests: its public keys, and where it publishes them.
    keys = models.JSONField(default=list, blank=True)
    keys_url = models.TextField(blank=True)
    keys_read_at = models.DateTimeField(null=True, blank=True)
    # The address, or IPv6 network, that registered it.
    registered_from = models.CharField(max_length=64, blank=True)
    # When it last got tokens.
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["created"])]

    def get_absolute_url(self) -> str:
        """In place of the toolkit's page, which is not served. The Hub shows clients among the Sessions."""
        return links.sessions()

    @property
    def document_host(self) -> str:
        """The host that vouches for its name. Empty if it registered itself, and so nobody does."""
        return host_of(self.client_id) if self.registration_source == self.RegistrationSource.CIMD else ""


class AuthorizationCode(AbstractGrant):
    """What a member allowed, until the client redeems it. `code` holds a digest."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    repo = models.ForeignKey(Repo, models.CASCADE, null=True, blank=True, related_name="+")
    has_search = models.BooleanField(default=False)
    only_qualifier = models.CharField(max_length=64, blank=True)
    # The Session's narrowing and lifetime.
    only = models.JSONField(null=True, blank=True)
    is_read_only = models.BooleanField(default=False)
    lifetime_seconds = models.PositiveIntegerField(null=True, blank=True)
    # Where the code went in the end. It differs from the redirect URI if that forwards it.
    destination = models.TextField()
    # Set by redeeming.
    session = models.OneToOneField(Session, models.CASCADE, null=True, blank=True, related_name="+")


class ClientSignIn(models.Model):
    """How a client came by its Session. It copies what it says of the client, so as to outlive it."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="sign_in")
    client = models.ForeignKey(Client, models.SET_NULL, null=True, blank=True, related_name="sign_ins")
    client_identifier = models.CharField(max_length=255)
    document_host = models.CharField(max_length=255, blank=True)
    redirect_uri = models.TextField()
    destination = models.TextField()
    refreshed_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"The sign-in of {self.session_id}"

    @property
    def code_destination(self) -> Destination:
        return read_address(self.destination)
