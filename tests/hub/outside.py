"""The servers around a Hub that is in use, for showing that each kind of secret has come through something."""

import io
import zipfile

from tests.support.git_host import GitHost
from tests.support.hub import SECRET
from tests.support.issuer import OAuthMcpServer
from tests.support.loopback import eventually
from tests.support.marketplace import plugin, remote
from tests.support.mcp_server import McpServer
from tests.support.node import web
from tests.support.packages import OAUTH
from tests.support.team import TOKEN_NAME, WORKSPACE, Team

PLUGIN_SECRET, MOUNTED, GIT_TOKEN = "the-boards-own-token", "a-mounted-value", "a-token-for-the-git-host"


class Outside:
    """Both methods use only the API. Secrets are sealed for an origin, so a stored Hub needs its `ports` again."""

    def __init__(self, ports=(0, 0, 0)):
        self.server = McpServer(port=ports[0])
        self.wiki = OAuthMcpServer(own_issuer=True, port=ports[1])
        self._team = Team(None, GitHost(port=ports[2]))
        self._team.repo.ask_for(GIT_TOKEN)
        self._team.publish(kit=plugin("kit", servers={"board": remote(self.server.url, TOKEN_NAME)}, skills=["plan"]))

    def close(self):
        for each in (self.server, self.wiki, self._team):
            each.close()

    def furnish(self, hub):
        team, team.hub = self._team, hub
        hub.set_up(self.server, {"release": ["server:*", "secret:acme/*"]})

        wiki = hub.add(self.wiki.url, name="@acme/wiki-mcp", displayName="Wiki", auth=OAUTH)
        hub.approve(self.wiki.origin)
        hub.connect(installation := hub.install(server=wiki["id"], name="Wiki"))
        hub.wait_until(installation)

        hub.post("git-credentials/", {"prefix": team.host.origin, "token": GIT_TOKEN, "workspaces": ["acme"]})
        team.secret(PLUGIN_SECRET)
        team.secret(MOUNTED, "REGION_KEY")
        assert team.save(team.entry("kit"), secret_mounts=["REGION_KEY"])["kit"]["state"] == "ready"
        hub.wait_until(team.installation("kit-board"))

    def check(self, hub):
        team, team.hub = self._team, hub
        agent = hub.start_session()
        for qualifier, secret in [("linear", SECRET), ("kit-board", PLUGIN_SECRET)]:
            assert agent.call(qualifier=qualifier).said == "echo ran"
            assert self.server.calls[-1].headers["Authorization"] == f"Bearer {secret}"
        # So that it takes the refresh token and the client's secret.
        self.wiki.issuer.expire_access_tokens()
        assert agent.call(qualifier="wiki").said == "echo ran"

        launch = team.launch(agent)
        assert launch["environment"] == {"REGION_KEY": MOUNTED}
        bundle_url = f"{hub.url}/agent/plugins/{launch['plugins'][0]['sha256']}"
        bundle = web().get(bundle_url, headers={"Authorization": f"Bearer {agent.token}"})
        assert b"How to plan." in zipfile.ZipFile(io.BytesIO(bundle.content)).read("skills/plan/SKILL.md")

        team.host.seen.clear()
        hub.post(f"{WORKSPACE}plugins/kit/check/")
        eventually(lambda: team.host.saw(team.repo.authorization))
