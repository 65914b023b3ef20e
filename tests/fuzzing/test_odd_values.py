"""Values that databases choke on, in places that the schema does not describe."""

import base64
import re
from itertools import chain
from urllib.parse import quote

import pytest

from tests.support.packages import manifest

pytestmark = [pytest.mark.timeout(900), pytest.mark.both_databases]

ODD = ["a\x00b", "a\ud800b", "n" * 5000, 10**30]


def variants(value):
    """Copies of it with one key or one leaf replaced."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: each} for each in variants(inner))
            yield from (value | {str(odd): inner} for odd in ODD)
    elif isinstance(value, list):
        yield from ([each] for inner in value[:1] or [""] for each in variants(inner))
    else:
        yield from ODD


def test_none_is_answered_with_a_5xx(hub, working, server):
    failed = set()

    def send(method, path, body=None):
        if hub.request(method, hub.url + path, body).status_code >= 500:
            failed.add(f"{method} {path} {body!a}".replace("n" * 50, "")[:300])

    # Reading comes first, before anything has been changed.
    for request in sorted(chain(*working.values()), key=lambda each: each.method != "GET"):
        if (path := re.sub(r"/\d+/", f"/{10**30}/", request.path)) != request.path:
            send(request.method, path)
        if request.method == "GET":
            for odd in ODD:
                text = quote(str(odd), errors="surrogatepass")
                for part in "opr":
                    send("GET", f"{request.path}?cursor={quote(base64.b64encode(f'{part}={text}'.encode())[:2000])}")
                for name in [*request.body, "limit"]:
                    send("GET", f"{request.path}?{name}={text}")
        else:
            for body in variants(request.body):
                send(request.method, request.path, body)
    for body in variants(manifest(server.url, description="Issues.")):
        send("POST", "/api/v1/drafts/", {"manifest": body})
    for body in variants({"url": f"{server.origin}/a/b", "ref": "main", "folder": "a"}):
        send("POST", "/api/v1/drafts/", {"git": body})

    assert not failed, "\n".join(sorted(failed))
