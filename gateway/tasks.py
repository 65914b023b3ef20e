from __future__ import annotations

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from core.jobs import job
from gateway.models import Call, OwedAnswer
from gateway.sse_streams import OWED_FOR

# Small enough that other writers never wait long.
BATCH = 5000


@job("gateway.delete_old_calls", every=timedelta(hours=1))
def delete_old_calls() -> None:
    old = Call.objects.filter(at__lt=timezone.now() - timedelta(days=settings.HUB_CALL_RETENTION_DAYS))
    while Call.objects.filter(pk__in=old.order_by().values("pk")[:BATCH]).delete()[0]:
        pass
    OwedAnswer.objects.filter(due_at__lt=timezone.now() - OWED_FOR).delete()
