import re

import pytest
from django.test import Client

from tests.settings import ENVIRONMENT, SERVICES
from tests.support.furnished import Furnished, furnish_the_hub
from tests.support.isolation import require_only_loopback
from tests.support.routes import requests_about

if SERVICES:
    # By default each request connects anew, which costs more than most of these thousands of requests do.
    ENVIRONMENT["DATABASE_URL"] += "?conn_max_age=3600"


@pytest.fixture
def working(hub, oauth_server):
    """Requests to the API that name real things, by method and path, with * for each parameter."""
    require_only_loopback()
    furnish_the_hub()
    (client := Client()).force_login(hub.user)
    found = {}
    for request in requests_about(Furnished(hub, oauth_server, plugin_server=True, hosted=True), client):
        if request.path.startswith("/api/v1/"):
            found.setdefault((request.method, re.sub("<.*?>", "*", f"/{request.route}")), []).append(request)
    return found
