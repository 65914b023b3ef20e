"""The Workspace acme, with a marketplace on a real git host."""

from tests.support.git_host import GitHost
from tests.support.loopback import eventually
from tests.support.marketplace import marketplace, plugin, remote

WORKSPACE = "workspaces/acme/"
TOKEN_NAME = "LINEAR_APPLICATION_TOKEN"


class Team:
    def __init__(self, hub, host=None):
        self.hub, self.host = hub, host or GitHost()
        self.repo = self.host.repo("acme/marketplace")

    def close(self):
        self.host.close()

    def publish(self, **plugins):
        """Returns the commit."""
        return self.repo.commit(marketplace(plugins))

    def publish_linear(self, server, version="0.1.0", token=TOKEN_NAME, **fields):
        return self.publish(linear=plugin(servers={"linear": remote(server.url, token)}, version=version, **fields))

    def entry(self, name="linear", **fields):
        return {"name": name, "clone_url": self.repo.url} | fields

    def save(self, *entries, **fields):
        """Sets the Workspace's plugins, by default to linear alone. Returns them by name, once they are read."""
        self.hub.patch(WORKSPACE, {"plugins": list(entries) or [self.entry()]} | fields)
        return self.plugins()

    def has(self, plugins, secrets=None, **fields):
        """Publishes and adds the plugins, each with these fields, and mounts the secrets."""
        self.publish(**plugins)
        for name, value in (secrets or {}).items():
            self.secret(value, name, mount=True)
        self.save(*(self.entry(name, **fields) for name in plugins))
        self.wait()

    def wait(self):
        """Until the Hub has nothing left to read or to list."""
        eventually(lambda: not any(each["checking"] for each in self.hub.get(WORKSPACE)["plugins"]), 60)
        eventually(lambda: all(each["state"] != "checking" for each in self.hub.all("installations/")))

    def plugins(self):
        def once_read():
            listed = self.hub.get(WORKSPACE)["plugins"]
            return all(each["state"] != "reading" for each in listed) and [listed]

        return {each["name"]: each for each in eventually(once_read)[0]}

    def find_upgrade(self, name="linear"):
        """Has the Hub look, and returns the preview of what it finds."""
        path = f"{WORKSPACE}plugins/{name}/"
        self.hub.post(path + "check/")
        # An Upgrade may be waiting already, so only `checking` says when this check has ended.
        eventually(lambda: not self.hub.get(path)["checking"])
        return self.hub.get(path + "upgrade/") | {"path": path + "upgrade/"}

    def upgrade(self, preview):
        return self.hub.post(preview["path"], {"fingerprint": preview["fingerprint"]})

    def secret(self, value, name=TOKEN_NAME, **fields):
        return self.hub.post("secrets/", {"workspace": "acme", "name": name, "value": value} | fields)

    def installation(self, qualifier="linear"):
        found = next(each for each in self.hub.all("installations/") if each["qualifier"] == qualifier)
        return found | {"path": f"installations/{found['id']}/"}

    def launch(self, agent=None):
        return self.hub.post((agent or self.hub.start_session()).path + "launch/")
