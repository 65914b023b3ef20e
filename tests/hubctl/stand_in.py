"""A stand-in for a Hub's Session routes, for replies that no sound Hub gives."""

import hashlib

from formats.plugins.bundles.packing import File, pack
from tests.support.loopback import LoopbackServer
from tests.support.marketplace import PLUGIN_JSON, as_bytes

SESSION_ID = "5f0c2a9e-0000-4000-8000-000000000000"
API_TOKEN, SESSION_TOKEN = "huba_of_the_member", "hubs_of_the_session"


class StandInHub(LoopbackServer):
    """`on[last step of the path] = function(visit)` replaces an answer."""

    def __init__(self):
        super().__init__()
        self.on, self.bundles = {}, {}
        self.launch = {"gateway_servers": [], "plugins": [], "environment": {}, "withheld": [], "warnings": []}
        self.launch["heartbeat_url"] = f"{self.origin}/heartbeat"

    def add_plugin(self, name, files=None, **fields):
        files = {PLUGIN_JSON: {"name": name}} | (files or {})
        bundle = pack({path: File(as_bytes(content)) for path, content in files.items()})
        sha256 = hashlib.sha256(bundle).hexdigest()
        self.bundles[sha256] = bundle
        empty = {"gateway_servers": [], "local_servers": [], "skills": [], "commands": [], "unavailable": {}}
        known = {"name": name, "version": "1", "commit": "c", "sha256": sha256, "bundle_url": f"{self.origin}/{sha256}"}
        self.launch["plugins"].append(empty | known | fields)
        return sha256

    def asked(self, step):
        return [seen for seen in self.seen if _last_step(seen.path) == step]

    def handle(self, visit):
        step = _last_step(visit.path)
        if step in self.on:
            return self.on[step](visit)
        answers = self.bundles | {"sessions": {"id": SESSION_ID, "token": SESSION_TOKEN}, "launch": self.launch}
        answers |= dict.fromkeys(["heartbeat", "sleep", "end"], b"")
        return visit.answer(200, answers[step]) if step in answers else visit.answer(404, {"problems": ["Not here."]})


def _last_step(path):
    return path.partition("?")[0].rstrip("/").rpartition("/")[2]
