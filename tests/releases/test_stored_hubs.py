"""Each archive here holds a Hub as one release left it. Every later release must open them all."""

import fcntl
import json
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.operations.outside import Outside
from tests.operations.support import OwnHub, sign_in
from tests.settings import SERVICES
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
        assert any("Linear" in entry for entry in hub.log())
        assert "Wiki" in sign_in(node).open(f"{node.url}/mcp/").text
        assert node.errors == []


def test_its_data_folder_opens(stored, outside):
    check(stored, outside)


@pytest.mark.services
def test_its_backup_restores_into_postgresql(node, stored, outside):
    database = {"DATABASE_URL": SERVICES[0].new_database()}

    restored = hubctl("manage", "restore", stored / "hub.backup", HUB_DATA_DIR=str(stored / "data"), **database)

    assert restored.returncode == 0, restored.stderr
    check(stored, outside, **database)
