"""A Hub that takes real packages from the registries that this machine's npm and pip are set to."""

import os
from contextlib import contextmanager

from examples.hub_api import HubApi
from tests.support.node import Node

REPO = "acme/web"
_REGISTRY_SETTINGS = ("HOME", "NPM_", "PIP_", "SSL_CERT_", "NODE_EXTRA_CA_CERTS", "HUB_EGRESS_ALLOW")


class Team(HubApi):
    """The operator of a Hub that has the Workspace acme and its Repo."""

    def __init__(self, node):
        super().__init__(node.url, node.hubctl("manage", "create_token", "operator", "--operator").stdout.split()[-1])
        self.node = node

    def host(self, hosted, **values):
        """Adds, approves and installs a server. Returns its Installation, which is ready."""
        server = self.add_server({"hosted": hosted})
        self.post(f"servers/{server['id']}/approve/", {"digest": server["digest"], "release": list(values)})
        fields = {"server": server["id"], "name": hosted["name"], "repos": [REPO], "values": values}
        installation = self.wait_until_done(f"installations/{self.post('installations/', fields)['id']}/")
        assert installation["state"] == "ready", installation["problems"]
        return installation


@contextmanager
def hub_in(data):
    own = {name: value for name, value in os.environ.items() if name.upper().startswith(_REGISTRY_SETTINGS)}
    with Node(HUB_DATA_DIR=str(data), HUB_NPM_REGISTRY="", HUB_PYPI_INDEX="", **own) as node:
        team = Team(node)
        if not team.get("repos/")["results"]:
            team.post("workspaces/", {"name": "acme", "members": ["operator"]})
            team.post("repos/", {"name": REPO, "workspace": "acme"})
        yield team
        assert not node.errors
