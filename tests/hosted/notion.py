"""Notion's own MCP server, and a stand-in for the one route of Notion's API that the tests call."""

from tests.support.certificates import server_tls
from tests.support.loopback import LoopbackServer

TOKEN = "ntn_4f1c9b7e20d84a6cb35e71f0a9d2c648"
TOOL, BOT = "API-get-self", "Release notes bot"


class NotionApi(LoopbackServer):
    def __init__(self, port=0):
        super().__init__(tls=server_tls(), port=port)

    def handle(self, visit):
        sent = visit.headers["Authorization"]
        if (visit.path, sent) != ("/v1/users/me", f"Bearer {TOKEN}"):
            return visit.answer(401, {"object": "error", "code": "unauthorized"})
        # The real API echoes no token. This one does, so that a missing mask would show.
        return visit.answer(200, {"object": "user", "type": "bot", "name": BOT, "asked_with": sent})


def notion_server(name, api):
    return {
        "name": name,
        "registry": "npm",
        "package": "@notionhq/notion-mcp-server",
        "version": "2.5.2",
        "env": {"BASE_URL": f"https://localhost:{api.port}"},
        "secrets": [{"key": "token", "title": "Integration token", "env": "NOTION_TOKEN"}],
        "hosts": [f"localhost:{api.port}"],
    }
