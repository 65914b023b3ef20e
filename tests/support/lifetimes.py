"""Brings a Session's end forward, so that no test waits for a real lifetime."""

from datetime import timedelta

from django.db import connection
from django.utils import timezone

from core.changes import change, expire
from sessions.models import Session


def end_in_a_moment(agent):
    """Nodes hear of the new time while it is still ahead, and of nothing when it comes. Any thread may call this."""
    with change():
        Session.objects.filter(pk=agent.id).update(ends_at=timezone.now() + timedelta(seconds=0.7))
        expire(f"session:{agent.id}")
    connection.close()
