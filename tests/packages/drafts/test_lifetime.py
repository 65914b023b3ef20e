"""A Draft is its reader's own, for 30 minutes."""

from datetime import timedelta

import pytest
from django.utils import timezone

from packages.draft_lifecycle import MAX_READING
from packages.models import Draft
from packages.tasks import delete_expired_drafts
from tests.support.packages import manifest, package

pytestmark = pytest.mark.both_databases

URL = "https://mcp.linear.example/mcp"


def is_gone_for(person, draft):
    path = f"drafts/{draft['id']}/"
    asked = [("GET", path), ("POST", path + "confirm/"), ("DELETE", path)]
    return all("no such Draft" in person.refused(method, path, status=404) for method, path in asked)


def test_not_even_an_operator_gets_at_anothers_draft(hub):
    mia = hub.person("mia")
    draft = mia.upload(package(URL))

    assert is_gone_for(hub, draft) and hub.all("drafts/") == []
    mia.delete(f"drafts/{draft['id']}/")
    assert is_gone_for(mia, draft)


def test_a_draft_lasts_thirty_minutes(hub):
    draft = hub.post("drafts/", {"manifest": manifest(URL)})
    row = Draft.objects.get()
    assert round((row.expires_at - row.created_at) / timedelta(minutes=1)) == 30
    delete_expired_drafts()
    assert hub.get(f"drafts/{draft['id']}/")["state"] == "ready"

    Draft.objects.update(expires_at=timezone.now())

    assert is_gone_for(hub, draft)
    delete_expired_drafts()
    assert not Draft.objects.exists()


def test_drafts_that_are_still_being_read_cannot_be_confirmed_or_piled_up(hub):
    soon = timezone.now() + timedelta(minutes=1)
    reading = Draft.objects.bulk_create(Draft(reader=hub.user, expires_at=soon) for _ in range(MAX_READING))

    assert "still reading" in hub.refused("POST", f"drafts/{reading[0].pk}/confirm/")
    assert "wait for those first" in hub.refused("POST", "drafts/", {"manifest": manifest(URL)})
    hub.delete(f"drafts/{reading[0].pk}/")
    hub.post("drafts/", {"manifest": manifest(URL)})


def test_a_draft_to_add_never_becomes_an_upgrade_unseen(hub):
    draft = hub.upload(package(URL, "0.9.0"))
    hub.stock(URL)

    assert "look at the new preview" in hub.refused("POST", f"drafts/{draft['id']}/confirm/", status=409)
    assert hub.get(f"drafts/{draft['id']}/")["warnings"] == ["Version 0.9.0 is lower than the current 1.0.0."]
