"""The tool `<qualifier>__connect`, which tells a member where to connect an account or enter their own key."""

from __future__ import annotations

from collections.abc import Container
from itertools import count

from core import links
from gateway.one_url.tools.server_tools import Connect, ListedTool
from installations.credentials.stored_values import OwnValueNeeded
from installations.models import Installation
from policy.failures.denial import Denial

CONNECT = "connect"


def connect_tool(
    qualifier: str, installation: Installation, lack: Denial, taken: Container[str], *, is_optional: bool
) -> tuple[Connect, ListedTool]:
    """Where an account is optional, the server's own tools are listed too, and they keep their names."""
    name = CONNECT if CONNECT not in taken else next(n for i in count(2) if (n := f"{CONNECT}_{i}") not in taken)
    if isinstance(lack, OwnValueNeeded):
        lacking, link = "needs the user's own key", links.my_values(installation.pk)
        effect = "Its tools appear once they have entered it on the Hub's page, never in this conversation"
    else:
        lacking, link = "has no working account", links.installation(installation.pk)
        effect = "Some of its tools may need one" if is_optional else "Its tools appear once one is connected"
    definition = {
        "name": name,
        "title": f"Connect {installation}",
        "description": f"{installation} {lacking}. {effect}. Call this to get the link for the user.",
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }
    answer = f"{lack} Ask the user to open {link} in a browser. {effect}."
    return Connect(name, answer), ListedTool.of(qualifier, name, definition)


def already_connected(installation: Installation) -> Connect:
    """For a client that still has the list from before the account was connected."""
    return Connect(CONNECT, f"{installation} has an account now. List or search the tools again to see its own.")
