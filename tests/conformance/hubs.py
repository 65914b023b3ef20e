"""A brand-new Hub."""

import tempfile
from contextlib import contextmanager

from examples.hub_api import HubApi
from tests.support.node import Node


@contextmanager
def new_hub(**settings):
    """Yields the process, and its operator's API."""
    # The suite's servers call themselves localhost.
    settings |= {"HUB_EGRESS_ALLOW": "127.0.0.1,::1"}
    with tempfile.TemporaryDirectory() as data, Node(HUB_DATA_DIR=data, **settings) as node:
        token = node.hubctl("manage", "create_token", "operator", "--operator").stdout.split()[-1]
        yield node, HubApi(node.url, token)


def logged_errors(node):
    return [f"The Hub logged an error:\n{error}" for error in node.errors]
