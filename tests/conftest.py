"""Each test process has one real Hub, whose database the tests can also reach through the ORM."""

import signal
from contextlib import ExitStack

import pytest
from django.apps import apps
from django.db import connection

from core.changes import change, expire
from hub import celery  # noqa: F401  Without our app, a service called in a test would dial Celery's default broker.
from policy.models import Tier
from tests.settings import SERVICES, WHOLE_MATRIX
from tests.support.hosted.sandbox import sandbox  # noqa: F401  A fixture.
from tests.support.hub import Hub
from tests.support.issuer import OAuthMcpServer
from tests.support.mcp_server import McpServer
from tests.support.node import Node, Worker

# Each has a make target of its own.
collect_ignore = ["fuzzing", "hosted", "install"]

_KEPT_BETWEEN_TESTS = {"core_changecounter", "core_expiry", "core_job", "policy_signingkey", "django_content_type"}
_KEPT_BETWEEN_TESTS |= {"core_vaultkey", "auth_permission"}


def pytest_configure(config):
    # A script's `make test &` ignores SIGINT, and so would the programs that tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that belong to the other database's pass, or only to `make test-release`."""

    def belongs(item):
        marks = {mark.name for mark in item.iter_markers()}
        if "release" in marks and not WHOLE_MATRIX:
            return False
        if not SERVICES:
            return "services" not in marks
        return "services" in marks or ("node" in item.fixturenames and (WHOLE_MATRIX or "both_databases" in marks))

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.fixture(scope="session")
def node(django_db_blocker):
    with ExitStack() as stack:
        for service in SERVICES:
            stack.enter_context(service)
        running = stack.enter_context(Node())
        running.worker = stack.enter_context(Worker(HUB_PUBLIC_URL=running.url)) if SERVICES else None
        stack.enter_context(django_db_blocker.unblock())
        running.first_tiers = list(Tier.objects.all())
        yield running


@pytest.fixture(scope="session")
def second_node(node):
    """Another process of the same Hub."""
    with Node(HUB_PUBLIC_URL=node.url) as running:
        yield running


@pytest.fixture
def hub(node, settings):
    settings.HUB_PUBLIC_URL = node.url
    _empty_database(node)
    errors_before = len(node.errors)
    operator = Hub(node)
    yield operator
    errors = node.errors[errors_before:]
    assert operator.expects_errors or not errors, "\n".join(errors)


@pytest.fixture
def closing():
    """`closing(thing)` returns it, and closes it after the test."""
    things = []
    yield lambda thing: things.append(thing) or thing
    for thing in things:
        thing.close()


@pytest.fixture
def server(closing):
    return closing(McpServer())


@pytest.fixture
def oauth_server(closing):
    return closing(OAuthMcpServer())


def _empty_database(node):
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)} | {"hub_cache"}
    with change(), connection.cursor() as cursor:
        for table in tables - _KEPT_BETWEEN_TESTS:
            cursor.execute(f"DELETE FROM {table}")
        cursor.execute("DELETE FROM core_job WHERE NOT periodic")
        Tier.objects.bulk_create(node.first_tiers)
        expire()
