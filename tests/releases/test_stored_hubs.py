"""Each archive here holds a Hub as one release left it. Every later release must open them all."""

import fcntl
import hashlib
import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.hub.outside import Outside
from tests.hub.support import OwnHub, sign_in
from tests.settings import SERVICES
from tests.support.mcp_server import tool
from tests.support.node import Node, hubctl

# Below those that the system hands out.
PORTS = (18761, 18762, 18763)
ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
assert ARCHIVES


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as tar:
        tar.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def outside():
    # Test processes take turns at the ports.
    with Path(tempfile.gettempdir(), "hub-tests-ports.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield (servers := Outside(PORTS))
        servers.close()


def check(stored, outside, **settings):
    known = json.loads((stored / "outside.json").read_text())
    outside.wiki.issuer.clients, outside.wiki.issuer.grants = known["clients"], known["grants"]
    with Node(HUB_DATA_DIR=str(stored / "data"), **settings) as node:
        hub = OwnHub(node, token=known["token"])
        outside.check(hub)
        installed = hub.all("installations/")
        states = [tool["state"] for each in installed for tool in hub.all(f"installations/{each['id']}/tools/")]
        assert states == ["approved"] * 6
        assert any("Linear" in entry for entry in hub.log())
        assert "Wiki" in sign_in(node).open(f"{node.url}/mcp/").text
        assert node.errors == []


def test_its_data_folder_opens(stored, outside):
    check(stored, outside)


@pytest.mark.slow
@pytest.mark.parametrize("stored", ARCHIVES[:1], indirect=True, ids=["0.1.0"])
def test_pins_of_the_first_release_keep_their_verdicts_though_their_hashes_change(stored, outside):
    def requiring(*names, name="search"):
        return tool(name, inputSchema={"type": "object", "required": list(names)})

    pins = [(requiring("to", "from"), True), (requiring("from", "to"), False), (requiring("keys", name="echo"), False)]
    with closing(sqlite3.connect(stored / "data/hub.sqlite3")) as database, database:
        for shown, is_approved in pins:
            text = json.dumps(shown, sort_keys=True, separators=(",", ":"))
            database.execute(
                """INSERT INTO installations_toolpin (installation_id, kind, name, sha256, definition, approved_at,
                current, seen_at) SELECT id, 'tool', ?, ?, ?, iif(?, pinned_at, NULL), 1, pinned_at
                FROM installations_installation WHERE qualifier = 'linear'""",
                [shown["name"], hashlib.sha256(text.encode()).hexdigest(), text, is_approved],
            )
    outside.server.tools = [shown for shown, _ in pins[1:]]

    with Node(HUB_DATA_DIR=str(stored / "data")) as node:
        agent = OwnHub(node, token=json.loads((stored / "outside.json").read_text())["token"]).start_session()

        assert [agent.call(name).error for name in ("search", "echo")] == [None, "tool_drift"]
        assert agent.tools() == ["search"]


@pytest.mark.services
def test_its_backup_restores_into_postgresql(node, stored, outside):
    database = {"DATABASE_URL": SERVICES[0].new_database()}

    restored = hubctl("manage", "restore", stored / "hub.backup", HUB_DATA_DIR=str(stored / "data"), **database)

    assert restored.returncode == 0, restored.stderr
    check(stored, outside, **database)
