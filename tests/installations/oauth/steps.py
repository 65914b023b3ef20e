"""What the OAuth tests do to a Hub and its issuer."""

import time

from mcp.client.oauth import Tokens

from core.changes import change, expire
from installations.models import Connection
from installations.oauth.sealed import seal_into, unseal_row


def refused_connect(person, installation, status=400):
    return person.refused("POST", installation["path"] + "connect/", status=status)


def accounts(person, installation):
    return person.all(installation["path"] + "connections/")


def answering(status, body):
    """For `issuer.before`."""
    return lambda visit, form: visit.answer(status, body) or True


def let_time_pass(*, seconds_left):
    """Until the Hub's access tokens have this long to live."""
    with change():
        for row in Connection.objects.all():
            ends = time.time() + seconds_left
            seal_into(row, unseal_row(row, Tokens).model_copy(update={"issued_at": ends - 3600, "expires_at": ends}))
            row.save()
        expire()
