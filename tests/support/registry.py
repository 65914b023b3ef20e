"""A stand-in for the MCP Registry: the two routes of its API, version 0.1, that the Hub reads."""

from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.loopback import LoopbackServer

_OFFICIAL = "io.modelcontextprotocol.registry/official"


def remote(url, transport="streamable-http", **fields):
    return {"type": transport, "url": url} | fields


class Registry(LoopbackServer):
    """Set `outage` to a function of a Visit, and it answers every request. It lists deleted versions, as some do."""

    def __init__(self, **options):
        self.entries, self.outage = [], None
        super().__init__(**options)

    def publish(self, name, *remotes, version="1.0.0", status="active", **fields):
        """Without a remote, the server is a Docker image, unless `packages` says otherwise."""
        for earlier in self._versions_of(name):
            earlier["_meta"][_OFFICIAL]["isLatest"] = False
        local = {"registryType": "oci", "identifier": "local", "version": version, "transport": {"type": "stdio"}}
        where = {"remotes": list(remotes)} if remotes else {"packages": [local]}
        server = {"name": name, "description": "Does things.", "version": version} | where | fields
        official = {"status": status, "publishedAt": "2026-01-02T03:04:05Z", "isLatest": True}
        self.entries.append({"server": server, "_meta": {_OFFICIAL: official}})

    def handle(self, visit):
        if self.outage:
            return self.outage(visit)
        url = urlsplit(visit.path)
        match [unquote(step) for step in url.path.split("/")[1:]]:
            case ["v0.1", "servers"]:
                return visit.answer(200, self._page(**dict(parse_qsl(url.query))))
            case ["v0.1", "servers", name, "versions", version]:
                for entry in self._versions_of(name):
                    if _has_version(entry, version):
                        return visit.answer(200, entry)
        return visit.answer(404, {"error": "No such server."})

    def _versions_of(self, name):
        return [entry for entry in self.entries if entry["server"]["name"] == name]

    def _page(self, search="", version="", cursor="", limit="30"):
        by_cursor = {f"{entry['server']['name']}:{entry['server']['version']}": entry for entry in self.entries}
        found = [
            key
            for key, entry in sorted(by_cursor.items())
            if key > cursor
            and search.lower() in entry["server"]["name"].lower()
            and (not version or _has_version(entry, version))
        ]
        shown = found[: int(limit)]
        more = {"nextCursor": shown[-1]} if len(found) > len(shown) else {}
        return {"servers": [by_cursor[key] for key in shown], "metadata": {"count": len(shown)} | more}


def _has_version(entry, version):
    return entry["_meta"][_OFFICIAL]["isLatest"] if version == "latest" else entry["server"]["version"] == version
