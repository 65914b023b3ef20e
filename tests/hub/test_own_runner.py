"""The runner that `hubctl serve` starts for itself: when it starts, what it is told, and that it goes."""

import os
import runpy
import signal
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from hub import settings as hub_settings
from hub.process import own_runner as own
from packages.hosted import runner_client
from packages.hosted.runner_address import runner_address
from packages.hosted.runner_failures import OWNER_VARIABLE, RunnerUnavailable
from tests.hub.support import OwnHub, join
from tests.installations.hosted.support import KEY, VALUE, children_of, marker, processes_with, run, runners_of
from tests.support.hosted.hub import approve_hosted, hosted_draft
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually
from tests.support.node import Node

VAULT_KEY, SECRET_KEY = "the-vault-key-" * 4, "the-secret-key-" * 4


@needs_sandbox
@pytest.mark.slow
def test_it_starts_at_first_use_comes_back_after_a_kill_and_never_outlives_the_hub(closing, tmp_path):
    given = {"HUB_DATA_DIR": str(tmp_path), "HUB_VAULT_KEYS": VAULT_KEY, "HUB_SECRET_KEY": SECRET_KEY}
    node = closing(Node("--workers", "2", **given))
    browser, hub = join(node), OwnHub(node)
    assert all(browser.get(node.url + path).ok for path in ("/mcp/", "/mcp/add/", "/requests/", "/admin/"))
    assert not runners_of(node) and not (tmp_path / "runner").exists()

    server = hub.confirm(hosted_draft(hub, secrets=[KEY], args=[mark := marker()]))
    approve_hosted(hub, server)
    hub.wait_until(hub.install(server=server["id"], name="Probe", values={"key": VALUE}))
    agent = hub.start_session()
    seen_inside = run(agent, "console.error(process.env.API_KEY); return process.env").said

    [runner] = runners_of(node)
    told = dict(each.split("=", 1) for each in Path(f"/proc/{runner}/environ").read_text().split("\0")[:-1])
    assert not {"HUB_VAULT_KEYS", "HUB_SECRET_KEY", "DATABASE_URL", "HUB_METRICS_TOKEN"} & set(told)
    assert '"API_KEY":"[masked]"' in seen_inside and told["HUB_RUNNER_TOKEN"] not in seen_inside
    assert hub.get("runner/")["running"] >= 1 and any((tmp_path / "runner").iterdir())
    hubs_own = {node.process.pid, *children_of(node.process.pid)}
    assert not processes_with(VALUE) and hubs_own.isdisjoint(processes_with(VALUE, "environ"))

    os.kill(runner, signal.SIGKILL)
    eventually(lambda: not processes_with(mark))
    eventually(lambda: run(agent, "return 1").said == "1")
    assert "The runner ended with status -9" in node.entries[0]["message"]

    assert_all_end_with(node.kill, node, mark)
    again = closing(Node(**given))
    assert run(agent.through(again), "return 1").said == "1"
    assert_all_end_with(again.stop, again, mark)
    assert not node.errors and VALUE not in node.log and told["HUB_RUNNER_TOKEN"] not in node.log


def assert_all_end_with(end, node, mark):
    [runner] = runners_of(node)
    assert processes_with(mark)
    end()
    eventually(lambda: runner not in processes_with("runner") and not processes_with(mark))


def test_one_that_cannot_start_fails_its_callers_and_says_why_in_the_log(settings, monkeypatch, caplog):
    monkeypatch.setenv("HUB_RUNNER_IDLE_SECONDS", "a while")
    monkeypatch.setattr(own, "FIRST_PAUSE_SECONDS", 2)
    # So that what `own_runner` sets is put back.
    settings.HUB_RUNNER_URL = settings.HUB_RUNNER_TOKEN = ""
    for name in ("HUB_RUNNER_URL", "HUB_RUNNER_TOKEN", OWNER_VARIABLE):
        monkeypatch.setenv(name, "")

    with own.own_runner(), pytest.raises(RunnerUnavailable, match="the cause in the Hub's log"):
        runner_client.status()

    assert "HUB_RUNNER_IDLE_SECONDS must be a whole number" in caplog.text


def test_a_process_that_has_outlived_the_runners_keeper_sends_nothing_to_its_port(settings, monkeypatch):
    settings.HUB_RUNNER_URL = "http://127.0.0.1:1"
    monkeypatch.setenv(OWNER_VARIABLE, "0")

    with pytest.raises(RunnerUnavailable, match="must restart the Hub"):
        runner_address()


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"HUB_RUNNER_URL": "http://runner.example/hunter2"}, "HUB_RUNNER_URL must start with https://"),
        ({"HUB_RUNNER_URL": "https://hub:hunter2@runner.example"}, "HUB_RUNNER_URL can't hold a user name"),
        ({"HUB_RUNNER_URL": "https://runner.example", "HUB_RUNNER_TOKEN": "hunter2"}, "needs HUB_RUNNER_TOKEN"),
        ({"HUB_NPM_REGISTRY": "me:hunter2@npm.example"}, "HUB_NPM_REGISTRY must start with https://"),
        ({"HUB_PYPI_INDEX": "https://me:hunter2@[pypi.example/"}, "HUB_PYPI_INDEX must have a valid host"),
    ],
)
def test_a_bad_setting_is_named_and_not_repeated(monkeypatch, given, problem):
    for name, value in given.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=problem) as refused:
        runpy.run_path(hub_settings.__file__)

    assert "hunter2" not in str(refused.value)
