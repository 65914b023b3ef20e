from __future__ import annotations

from datetime import timedelta

from django.utils import timezone

from core.changes import change
from core.jobs import job
from sessions.lifecycle import end_all, in_state, is_authorized, sessions
from sessions.models import Session

KEEP_ENDED = timedelta(days=90)


@job("sessions.end_unauthorized")
@change()
def end_unauthorized(user_id: int) -> None:
    """So that they stay ended if the person is let in again."""
    end_all([session for session in sessions().filter(member=user_id, ended_at=None) if not is_authorized(session)])


@job("sessions.tidy", every=timedelta(hours=1))
def tidy() -> None:
    with change():
        end_all(list(sessions().filter(in_state(Session.State.ENDED), ended_at=None)))
    Session.objects.filter(ended_at__lt=timezone.now() - KEEP_ENDED).delete()
