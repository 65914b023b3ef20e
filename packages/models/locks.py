"""The locks of hosted servers. They are large, so Drafts and Revisions hold only their hashes."""

from __future__ import annotations

from django.db import models

from formats.hosted.locks import Lock


class StoredLock(models.Model):
    sha256 = models.CharField(max_length=64, primary_key=True)
    content = models.JSONField()

    def __str__(self) -> str:
        return self.sha256

    @property
    def lock(self) -> Lock:
        return Lock.from_stored(self.content)
