import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from django.db import connection

from tests.hub.support import OwnHub
from tests.support.loopback import eventually
from tests.support.node import Node
from tests.support.program import lacking, needs_program
from tests.support.visitor import Visitor
from workspaces.models import Repo

pytestmark = pytest.mark.services


@pytest.fixture
def on_a_small_disk():
    """What starts a command with a disk at HUB_DATA_DIR that only it sees, and that goes with it."""
    private = [needs_program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"]).returncode:
        lacking("User namespaces are turned off.")
    return [*private, "sh", "-c", 'mount -t tmpfs -o size=16m hub "$HUB_DATA_DIR" && exec "$@"', "sh"]


def test_a_full_disk_is_named_writes_nothing_by_halves_and_stops_no_call(on_a_small_disk, tmp_path, server, closing):
    node = closing(Node(under=on_a_small_disk, HUB_DATA_DIR=str(tmp_path)))
    beside_it = ["nsenter", f"--target={node.process.pid}", "--user", "--mount", "--preserve-credentials"]
    hub = OwnHub(node, under=beside_it)
    hub.set_up(server)
    agent = hub.start_session()
    assert agent.call().error is None
    unused_token = hub.post("tokens/", {"name": "unused", "scope": "full"})["token"]
    ballast = Path(f"/proc/{node.process.pid}/root{tmp_path}/ballast")
    with suppress(OSError):
        ballast.write_bytes(bytes(16 * 2**20))

    # What the write-ahead log already has of the disk lasts a little longer.
    for made in count():
        response = hub.request("POST", "repos/", {"name": f"acme/r{made}", "workspace": "acme"})
        if not response.ok:
            break

    assert response.status_code == 507 and "disk that holds the Hub's data is full" in response.json()["problems"][0]
    assert hub.request("GET", f"repos/acme/r{made}/").status_code == 404
    assert not any(f"acme/r{made}" in entry["text"] for entry in hub.all("changelog/"))
    # These take what is left, a page at a time.
    assert {agent.call("delete_issue").error for _ in range(20)} == {None}
    for _ in range(3):
        assert hub.request("GET", "servers/", headers={"Authorization": f"Bearer {unused_token}"}).ok
    refused = node.hubctl("manage", "backup", tmp_path / "backup.gz", under=beside_it)
    assert refused.returncode == 1 and "No space left on device" in refused.stderr
    assert not any("backup" in path.name for path in ballast.parent.iterdir())

    ballast.unlink()

    hub.post("repos/", {"name": f"acme/r{made}", "workspace": "acme"})
    eventually(lambda: sum(call["tool"] == "delete_issue" for call in hub.all(f"calls/?session={agent.id}")) == 20)
    checked = node.hubctl("manage", "shell", "-v0", "-c", _CHECK, under=beside_it)
    assert checked.stdout.strip() == "('ok',)", checked.stderr


_CHECK = "from django.db import connection as c; print(c.cursor().execute('PRAGMA integrity_check').fetchone())"


def test_a_page_says_so_when_postgresql_reports_a_full_disk(hub):
    hub.expects_errors = True
    visitor = Visitor(hub).open("/repos/add/")
    with connection.cursor() as cursor:
        cursor.execute("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
        cursor.execute("CREATE TRIGGER no_room BEFORE INSERT ON changelog_entry EXECUTE FUNCTION no_room()")
        try:
            visitor.press("Add", name="acme/api")
        finally:
            cursor.execute("DROP FUNCTION no_room CASCADE")

    assert visitor.status == 507 and "data is full, so this was not saved" in visitor.words
    assert not Repo.objects.filter(name="acme/api").exists()
