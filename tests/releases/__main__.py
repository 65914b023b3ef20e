"""Stores a small Hub of this version, with a backup of it. Run it once for each release: python -m tests.releases"""

import json
import os
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import django


def store(archive):
    from tests.hub.outside import Outside
    from tests.hub.support import OwnHub, join
    from tests.releases.test_stored_hubs import PORTS
    from tests.support.node import Node

    with tempfile.TemporaryDirectory() as folder, closing(Outside(PORTS)) as outside:
        with Node(HUB_DATA_DIR=f"{folder}/data") as node:
            join(node)
            outside.furnish(hub := OwnHub(node))
            outside.check(hub)
            assert node.stop() == 0 and node.errors == []
            node.hubctl("manage", "backup", f"{folder}/hub.backup").check_returncode()
        issuer = outside.wiki.issuer
        known = {"token": hub.token, "clients": issuer.clients, "grants": issuer.grants}
        Path(folder, "outside.json").write_text(json.dumps(known))
        with tarfile.open(archive, "x:xz") as tar:
            tar.add(folder, ".")


os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
target = Path(__file__).with_name(f"{version('mcp-team-hub')}.tar.xz")
if target.exists():
    sys.exit(f"{target} exists already, and stands for Hubs that people run: never make it again.")
store(target)
