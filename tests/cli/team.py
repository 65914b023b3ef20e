"""Gives the Workspace acme plugins, from a marketplace on a git host."""

from tests.support.loopback import eventually
from tests.support.marketplace import marketplace

WORKSPACE = "workspaces/acme/"


class Team:
    def __init__(self, hub, host, server):
        self._hub, self.host, self.repo = hub, host, host.repo("acme/plugins")
        hub.approve(server.origin, release=["*"])

    def has(self, plugins, secrets=None, **entry):
        """`plugins` is as for `marketplace`. Every secret is mounted. `entry` is added to each plugin's."""
        self.repo.commit(marketplace(plugins))
        for name, value in (secrets or {}).items():
            self._hub.post("secrets/", {"workspace": "acme", "name": name, "value": value, "mount": True})
        entries = [{"name": name, "clone_url": self.repo.url} | entry for name in plugins]
        self._hub.patch(WORKSPACE, {"plugins": entries})
        self.wait()

    def wait(self):
        eventually(lambda: not any(each["checking"] for each in self._hub.get(WORKSPACE)["plugins"]), 60)
        eventually(lambda: all(each["state"] != "checking" for each in self._hub.all("installations/")))
