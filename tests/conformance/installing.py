"""What a Hub's people do through its API to make a server usable."""

from contextlib import contextmanager

WORKSPACE, NAME, QUALIFIER = "default", "Tested", "tested"


@contextmanager
def installed(hub, url, auth_type, **endpoint):
    """Adds, approves and installs it. Yields the paths of its Installation and Endpoint."""
    manifest = {"displayName": NAME, "mcp": {"url": url}, "auth": {"type": auth_type}}
    server = hub.add_server({"manifest": manifest})["id"]
    approved = hub.post("endpoints/", {"origin": url, "release": [f"server:{server}#oauth"]} | endpoint)
    installation = hub.post("installations/", {"server": server, "scope": "workspace", "workspace": WORKSPACE})
    paths = f"installations/{installation['id']}/", f"endpoints/{approved['id']}/"
    try:
        yield paths
    finally:
        for path in (*paths, f"servers/{server}/"):
            hub.request("DELETE", path)


def session_token(hub):
    return hub.post("sessions/", {"workspace": WORKSPACE})["token"]
