import json
import logging
import sys

import pytest
from django.db import OperationalError, connection

from hub.monitoring.logs import JsonLines
from tests.hub.support import hold_open, scrape, status_of, total
from tests.settings import ENVIRONMENT
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.node import Node, web


@pytest.mark.both_databases
def test_metrics_need_their_token_and_count_calls_requests_and_sessions(hub, agent, server):
    for token in ("", hub.token, agent.token, ENVIRONMENT["HUB_METRICS_TOKEN"][:-1]):
        assert web().get(f"{hub.url}/metrics", headers={"Authorization": f"Bearer {token}".strip()}).status_code == 401
    assert (status_of(hub.node, "/healthz"), status_of(hub.node, "/readyz")) == (200, 200)
    server.on["GET"] = hold_open
    before = scrape(hub.node)

    def rise(name, **labels):
        return total(scrape(hub.node), name, **labels) - total(before, name, **labels)

    with agent.listen():
        agent.call("no_such_tool")
        hub.get(agent.path)
        eventually(lambda: rise("hub_gateway_calls_total") >= 1 and rise("hub_gateway_call_seconds_count") >= 1)
        eventually(lambda: total(scrape(hub.node), "hub_gateway_open_streams") == 1)

    assert rise("hub_requests_total", route="/api/v1/sessions/<uuid:pk>/", status="200") == 1
    assert total(before, "hub_sessions_running") == total(before, "hub_ready") == 1
    assert agent.id not in str(scrape(hub.node))


@pytest.mark.services
def test_each_request_is_logged_with_its_id_and_nothing_secret(hub, oauth_server, closing):
    node = closing(Node(HUB_LOG_LEVEL="info", HUB_METRICS_TOKEN="", HUB_PUBLIC_URL=hub.url))
    installation = hub.set_up_oauth(oauth_server)
    callback = hub.authorize(installation).replace(hub.url, node.url)
    link = hub.post("invitations/", {"note": "a guest"})["link"].replace(hub.url, node.url)

    hub.get(callback)
    made = web().get(link).headers["X-Request-ID"]
    assert web().get(link, headers={"X-Request-ID": "from-the-proxy"}).headers["X-Request-ID"] == "from-the-proxy"
    assert web().get(link, headers={"X-Request-ID": 'a "forged" one'}).headers["X-Request-ID"].isalnum()
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE workspaces_invitation RENAME TO hidden")
        try:
            failed = web().get(link)
        finally:
            cursor.execute("ALTER TABLE hidden RENAME TO workspaces_invitation")

    by_id = {entry["request_id"]: entry for entry in reversed(node.entries) if "request_id" in entry}
    assert by_id[made].items() >= {"level": "info", "method": "GET", "status": 200, "client": "127.0.0.1"}.items()
    assert by_id[made]["route"].startswith("/join/<") and "from-the-proxy" in by_id
    assert "workspaces_invitation" in by_id[failed.headers["X-Request-ID"]]["exception"]
    code = callback.partition("code=")[2].partition("&")[0]
    for secret in [link.split("/")[-2], code, hub.token, *oauth_server.issuer.issued]:
        assert secret not in node.log
    assert status_of(node, "/metrics") == 404


def logged(message, error=None):
    try:
        raise error or KeyError
    except Exception:
        record = logging.LogRecord("hub", logging.ERROR, "", 0, message, (), sys.exc_info() if error else None)
    line = JsonLines().format(record)
    assert "\n" not in line
    return json.loads(line)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (f"Failed: /join/hubi_{'0a' * 24}/", "Failed: /join/[hidden]/"),
        ("GET 'https://a.example/back?code=abc&state=def' failed", "GET 'https://a.example/back?[hidden]' failed"),
        ("No redis://:p@ss@cache:6379/0 here", "No redis://[hidden]@cache:6379/0 here"),
        (f"sent Bearer {SECRET}", "sent Bearer [hidden]"),
        (f"got {ENVIRONMENT['HUB_METRICS_TOKEN']}", "got [hidden]"),
        ("Really?\nYes: a=1, @acme/linear", "Really?\nYes: a=1, @acme/linear"),
    ],
)
def test_what_looks_like_a_secret_is_hidden(message, shown):
    assert logged(message)["message"] == shown


def test_an_exception_is_quoted_only_if_it_cannot_hold_a_value():
    outer = OperationalError("database is locked")
    outer.__cause__ = ValueError(f"Invalid header value {SECRET}")

    said = logged("It failed.", outer)["exception"]

    assert said.startswith("ValueError\n") and said.endswith("OperationalError: database is locked")
    assert "test_monitoring.py" in said and SECRET not in said
