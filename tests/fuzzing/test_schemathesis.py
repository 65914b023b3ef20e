"""Schemathesis against each operation of the API, on a Hub that holds some of everything.

Made-up ids and names would stop at the first look-up. So each case is also laid over a request that works.
"""

import os
import re

import pytest
import schemathesis
from django.urls import resolve
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, settings

from tests.support.node import web

pytestmark = [pytest.mark.timeout(900), pytest.mark.both_databases]

_config = schemathesis.Config.from_dict({"seed": int(os.environ.get("FUZZ_SEED", "1"))})
schema = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True), config=_config)


@pytest.fixture
def send(hub):
    """Many cases come to the same request, which is sent once."""
    sent, client, headers = set(), web(), {"Authorization": f"Bearer {hub.token}"}

    def once(case):
        if (key := repr([case.method, case.path_parameters, case.query, case.media_type, case.body])) not in sent:
            sent.add(key)
            response = case.call(base_url=hub.url, session=client, headers=headers, timeout=60)
            case.validate_response(response, checks=[schemathesis.checks.not_a_server_error])

    return once


@schema.parametrize()
# Requests change the Hub, so a shrunk case would not meet what the first one met.
@settings(
    max_examples=25,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
def test_no_request_is_answered_with_a_5xx(case, send, working):
    send(case)
    if case.method.upper() != (method := case.operation.method.upper()):
        return
    for request in working[method, re.sub("{.*?}", "*", case.path)]:
        for each in _laid_over(request, case):
            send(each)


def _laid_over(request, case):
    """With real ids: the case as it is, and then each of its values alone in the request's place."""
    ids = dict(zip(re.findall("{(.*?)}", case.path), map(str, resolve(request.path).kwargs.values()), strict=False))
    same = {"path_parameters": ids, "media_type": case.media_type}
    yield case.operation.Case(**same, query=case.query, body=case.body)
    part = "query" if request.method == "GET" else "body"
    if isinstance(made_up := getattr(case, part), dict) and request.body:
        for name, value in list(made_up.items())[:8]:
            yield case.operation.Case(**same, **{part: request.body | {name: value}})
