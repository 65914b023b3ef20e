"""People who decide calls, and calls that wait for them."""

import json
import secrets
from urllib.parse import urlencode

from django.utils import timezone

from core import vault
from core.tokens import digest
from sessions.models import Approval, Pin, Session
from sessions.models.approvals import LAPSES_AFTER
from tests.support.loopback import eventually
from workspaces.models import ApiToken


def decider(person):
    """Makes the person's token one from the account page, which may decide."""
    ApiToken.objects.filter(digest=digest(person.token)).update(source=ApiToken.Source.ACCOUNT_PAGE)
    return person


def waiting_call(person, **filters):
    """The newest call that waits, once there is one."""
    return eventually(lambda: person.all("approvals/?" + urlencode({"state": "waiting"} | filters)))[0]


def approve(person, approval, **body):
    return person.post(f"approvals/{approval['id']}/approve/", body)


def deny(person, approval, reason=""):
    return person.post(f"approvals/{approval['id']}/deny/", {"reason": reason})


def stored_approval(session, arguments=None, **fields):
    """A call that waits, written straight to the database. `session` is a Session or an Agent.

    Unless the Session has the Installation, it soon lapses, like any call of one that was removed.
    """
    usual = {"qualifier": "linear", "server": "@acme/linear", "destination": "https://mcp.example/mcp", "tool": "push"}
    usual |= {"rule_number": 1, "approvers": "member", "lapses_at": timezone.now() + LAPSES_AFTER}
    if "installation" not in fields:
        pins = Pin.objects.filter(session=session.id, qualifier="linear")
        usual["installation_id"] = pins.values_list("installation", flat=True).first()
    approval = Approval(session=Session.objects.get(pk=session.id), call_digest=secrets.token_hex(32), **usual | fields)
    text = json.dumps({"branch": "main"} if arguments is None else arguments)
    approval.sealed_arguments = vault.seal(text, approval.sealing_place)
    approval.save()
    return approval
