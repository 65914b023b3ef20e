import gzip
import json
import sqlite3
import stat
from contextlib import closing as closed
from itertools import count

import pytest
from django.apps import apps
from django.core.management import call_command

from changelog.models import Entry
from core import vault
from formats.refusal import Refusal
from gateway.models import Call
from hub.backups import file_format
from tests.hub.support import KEY, ask
from tests.support.approvals import stored_approval
from tests.support.furnished import Furnished
from tests.support.hub import SECRET
from tests.support.node import Node, hubctl
from tests.support.oauth_client import OAuthClient
from workspaces.models import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def backup(tmp_path):
    def make(name="hub.backup"):
        call_command("backup", tmp_path / name)
        return tmp_path / name

    return make


@pytest.fixture
def elsewhere(tmp_path):
    """The settings of a Hub that has our keys and nothing else."""
    return {"HUB_DATA_DIR": str(tmp_path / "elsewhere"), "HUB_VAULT_KEYS": ",".join(vault.key_ring())}


def rows_of(path):
    """By table, without what a restore itself changes."""
    found = {}
    for table, columns, rows in file_format.read_batches(path):
        found.setdefault(table, []).extend(dict(zip(columns, row, strict=True)) for row in rows)
    found["changelog_entry"] = [row for row in found["changelog_entry"] if not row["text"].startswith("restored")]
    changed = ("core_changecounter", "core_expiry", "agent_sessions_approval")
    return {table: sorted(rows, key=lambda row: str(row)) for table, rows in found.items() if table not in changed}


def rewritten(path, change):
    """A whole, well-formed file with other lines in it."""
    lines = change([json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()])
    return gzip.compress("".join(json.dumps(line) + "\n" for line in lines).encode())


@pytest.mark.both_databases
def test_a_restored_hub_serves_the_same_sessions_with_the_same_secrets(hub, agent, server, backup, elsewhere, closing):
    deleted = Workspace.objects.create(name="deleted")
    highest_id = deleted.pk
    deleted.delete()
    cookie = hub.browser().cookies["hub_sign_in"]
    client = OAuthClient(hub.url, token_endpoint_auth_method="client_secret_post")
    client.sign_in(hub)
    refresh_token = client.tokens["refresh_token"]
    stored_approval(agent)
    for for_session in (False, True):
        stored_approval(agent, state="approved", decider=hub.name, decided_by=hub.user, for_session=for_session)

    path = backup()
    restored = hubctl("manage", "restore", path, **elsewhere)

    assert restored.stdout.startswith("Restored"), restored.stderr
    node = closing(Node(**elsewhere))
    assert agent.through(node).call().error is None
    assert server.calls[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert ask(hub, node, "changelog/")["results"][1:] == hub.all("changelog/")
    hub.post(f"{node.url}/api/v1/workspaces/", {"name": "later", "members": []})
    assert client.agent().through(node).call().error is None
    assert client.refresh(node=node).ok
    with closed(sqlite3.connect(f"{elsewhere['HUB_DATA_DIR']}/hub.sqlite3")) as database:
        assert database.execute("SELECT max(id) FROM workspaces_workspace").fetchone()[0] > highest_id
        approvals = "SELECT state, call_digest, for_session, length(sealed_arguments) FROM agent_sessions_approval"
        assert database.execute(approvals).fetchall() == [("lapsed", None, 0, 0)] * 3
    text = gzip.decompress(path.read_bytes()).decode()
    assert not any(secret in text for secret in [SECRET, hub.token, agent.token, cookie, *vault.key_ring()])
    assert refresh_token not in text and client.secret not in text
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.services
def test_every_row_survives_a_move_to_sqlite_and_on_to_postgresql(
    hub, oauth_server, backup, elsewhere, postgres, closing
):
    acme = Furnished(hub, oauth_server, plugin_server=True, hosted=True)
    Call.objects.bulk_create(acme.call(tool=f"née \u2028 '%s' \\ {n}", duration_ms=n / 7) for n in range(4500))
    OAuthClient(hub.url).sign_in(hub)
    first = path = backup()
    plugin_tables = {model._meta.db_table for model in apps.get_app_config("plugins").get_models(True)}
    assert plugin_tables | {"workspaces_secret", "agent_sessions_pluginpin"} <= rows_of(first).keys()
    on_postgresql = elsewhere | {"DATABASE_URL": postgres.new_database()}
    # A Hub that has been started, and that nobody has joined.
    node = closing(Node(**on_postgresql))
    node.stop()

    for number, settings in enumerate([elsewhere, on_postgresql]):
        assert hubctl("manage", "restore", path, **settings).stderr == ""
        assert hubctl("manage", "backup", path := first.with_name(f"moved-{number}"), **settings).stderr == ""
        assert rows_of(path) == rows_of(first)
        assert (
            file_format.read_header(path).last_ids["workspaces_user"]
            == file_format.read_header(first).last_ids["workspaces_user"]
        )

    node.start()
    hub.post(f"{node.url}/api/v1/repos/", {"name": "acme/new", "workspace": "acme"})
    assert node.errors == []


@pytest.mark.both_databases
def test_a_backup_shows_one_moment_while_changes_go_on(hub, backup, monkeypatch):
    numbers, batch = count(), file_format.Batch

    def after_a_change(*parts):
        hub.post("repos/", {"name": f"acme/r{next(numbers)}", "workspace": "acme"})
        return batch(*parts)

    with monkeypatch.context() as patch:
        patch.setattr(file_format, "Batch", after_a_change)
        path = backup()

    assert next(numbers) > 5
    assert [repo["name"] for repo in rows_of(path)["workspaces_repo"]] == ["acme/web"]


@pytest.mark.both_databases
def test_a_file_that_is_damaged_foreign_or_for_other_keys_is_refused(hub, agent, backup, tmp_path, settings):
    path = backup()
    whole = path.read_bytes()
    middle = len(whole) // 2
    later = {"migrations": [["core", "9999_from_the_future"]]}
    files = [
        (b"", "is not a file that"),
        (gzip.decompress(whole), "has been unpacked"),
        (gzip.compress(b"-- PostgreSQL database dump\n"), "is not a file that"),
        (whole[:middle], "damaged or cut short"),
        (whole[:-3], "damaged or cut short"),
        (whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:], "damaged or cut short"),
        (whole + whole, "damaged or cut short"),
        (rewritten(path, lambda lines: lines[:-1]), "damaged or cut short"),
        (rewritten(path, lambda lines: lines[:1] + lines[2:]), "damaged or cut short"),
        (rewritten(path, lambda lines: [lines[0] | later, *lines[1:]]), "made by a later release"),
        (whole, "This Hub is in use"),
    ]
    entries = Entry.objects.count()

    for content, said in files:
        (tmp_path / "given").write_bytes(content)
        with pytest.raises(Refusal, match=said):
            call_command("restore", tmp_path / "given")
    for target, said in [(path, "exists already"), (tmp_path / "no" / "such", "There is no folder")]:
        with pytest.raises(Refusal, match=said):
            call_command("backup", target)
    settings.HUB_VAULT_KEYS = [KEY]
    with pytest.raises(Refusal, match="needs the vault key"):
        call_command("restore", path)

    assert (Entry.objects.count(), path.read_bytes()) == (entries, whole)
    assert agent.call().error is None


@pytest.mark.services
def test_a_restore_that_fails_leaves_a_database_that_can_be_restored_into(hub, backup, elsewhere, postgres, tmp_path):
    path, given = backup(), tmp_path / "given"
    settings = elsewhere | {"DATABASE_URL": postgres.new_database()}

    def with_repo(column, value):
        def change(lines):
            repos = next(line for line in lines if line.get("table") == "workspaces_repo")
            repos["rows"][0][repos["columns"].index(column)] = value
            return lines

        given.write_bytes(rewritten(path, change))
        return hubctl("manage", "restore", given, **settings).stderr

    assert "can't hold a row of workspaces_repo, so none was restored: value too long" in with_repo("name", "n" * 300)
    assert "contradict each other" in with_repo("workspace_id", 0)
    assert hubctl("manage", "restore", path, "--without-keys", **settings | {"HUB_VAULT_KEYS": KEY}).returncode == 0


@pytest.mark.services
def test_another_programs_database_is_neither_restored_into_nor_backed_up(hub, backup, elsewhere, tmp_path):
    settings = elsewhere | {"DATABASE_URL": f"sqlite:///{tmp_path}/theirs.db"}
    with closed(sqlite3.connect(tmp_path / "theirs.db")) as database:
        database.execute("CREATE TABLE theirs (id)")

        assert "tables that are not a Hub's" in hubctl("manage", "restore", backup(), **settings).stderr
        assert "There is no Hub in this database" in hubctl("manage", "backup", tmp_path / "new", **settings).stderr
        assert "No such file" in hubctl("manage", "restore", tmp_path / "new", **settings).stderr
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == [("theirs",)]


@pytest.mark.services
def test_a_backup_of_an_earlier_release_is_migrated_once_restored(elsewhere, tmp_path):
    earlier = elsewhere | {"HUB_DATA_DIR": str(tmp_path / "earlier")}
    hubctl("manage", "migrate", "core", **earlier)
    hubctl("manage", "backup", tmp_path / "old", **earlier)

    assert {app for app, _ in file_format.read_header(tmp_path / "old").migrations} == {"core"}
    assert hubctl("manage", "restore", tmp_path / "old", **elsewhere).stderr == ""
    assert hubctl("manage", "migrate", "--check", **elsewhere).returncode == 0
