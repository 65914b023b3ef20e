import runpy
import subprocess
import sys
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from core.jobs import enqueue
from core.models import Job
from hub import settings as hub_settings
from tests.support.loopback import eventually
from tests.support.node import hubctl


@pytest.mark.slow
def test_the_deployment_checks_are_clean_under_https(tmp_path):
    flags = ["--deploy", "--fail-level", "WARNING"]

    checked = hubctl("manage", "check", *flags, HUB_DATA_DIR=str(tmp_path), HUB_PUBLIC_URL="https://hub.example")

    assert checked.stdout == "System check identified no issues (0 silenced).\n", checked.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://hub:hunter2@127.0.0.1/hub"),
        ("DATABASE_URL", "postgres://hub:hunter2/x@127.0.0.1/hub"),
        ("REDIS_URL", "127.0.0.1:1"),
        ("HUB_VAULT_KEYS", "hunter2"),
        ("HUB_TRUSTED_PROXIES", "nginx"),
        ("HUB_LOG_LEVEL", "loud"),
        ("HUB_EGRESS_ALLOW", "https://git.example"),
        ("HUB_EGRESS_ALLOW", "10.0.0.0/8 git.example"),
        ("HUB_OAUTH_METADATA_DOCUMENT", "enabled"),
        ("HUB_CALL_RETENTION_DAYS", "a month"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=name) as refused:
        runpy.run_path(hub_settings.__file__)

    assert "hunter2" not in str(refused.value)


def test_a_dot_env_file_reads_as_people_write_it_and_the_environment_wins(tmp_path):
    lines = [
        "HUB_PUBLIC_URL=https://hub.example  # behind nginx",
        "export HUB_EGRESS_ALLOW = 10.0.0.0/8, git.example ",
        "HUB_SECRET_KEY=$a#b=${HOME}",
        "HUB_OAUTH_METADATA_DOCUMENT=",
        "HUB_LOG_LEVEL=error",
        "HUB_METRICS_TOKEN hunter2",
    ]
    (tmp_path / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    shown = "HUB_PUBLIC_URL, *HUB_EGRESS_ALLOW, SECRET_KEY, HUB_OAUTH_METADATA_DOCUMENT, HUB_LOG_LEVEL"
    command = [sys.executable, "-c", f"from hub.settings import *; print({shown})"]
    environment = {"HUB_DATA_DIR": str(tmp_path), "HUB_LOG_LEVEL": "info"}

    read = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert read.stdout == "https://hub.example 10.0.0.0/8 git.example $a#b=${HOME} True INFO\n", read.stderr
    assert "line 6" in read.stderr and "hunter2" not in read.stderr


def test_a_data_folder_that_cannot_be_made_is_named_in_one_line(tmp_path):
    (tmp_path / "file").touch()

    refused = hubctl("serve", HUB_DATA_DIR=f"{tmp_path}/file/data")

    assert (refused.returncode, refused.stderr) == (1, f"The Hub can't use {tmp_path}/file/data: Not a directory.\n")


@pytest.mark.services
@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_a_command_on_a_database_that_was_never_set_up_says_what_to_do(tmp_path, postgres, database):
    url = postgres.new_database() if database == "PostgreSQL" else ""

    refused = hubctl("manage", "create_token", "ada", HUB_DATA_DIR=str(tmp_path), DATABASE_URL=url)

    assert refused.returncode == 1 and refused.stderr.startswith("This database is not set up for this release: run")


def test_what_postgresql_cannot_store_is_never_a_failure_of_the_hub(hub):
    browser = hub.browser()

    for path in ("/api/v1/repos/acme/%00/", "/api/v1/changelog/?repo=%00", "/admin/workspaces/repo/?name=%00"):
        assert browser.get(hub.url + path, headers={"Authorization": f"Bearer {hub.token}"}).status_code < 500
    assert hub.refused("POST", "repos/", {"name": "acme/\x00", "workspace": "acme"})


def test_the_hub_writes_nothing_in_its_working_directory(hub):
    enqueue("core.tidy", delay=timedelta(milliseconds=1))

    # Only the schedule's sweep starts a delayed job.
    eventually(lambda: Job.objects.filter(name="core.tidy", periodic=False, state="done").exists())

    assert [file.name for file in (hub.node.worker or hub.node).folder.iterdir()] == ["log"]
