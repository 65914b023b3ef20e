"""Starting and stopping the runner, and who may use it."""

import os
import socket
import subprocess
import sys

import pytest

from formats.hosted import runner_api as api
from formats.hosted.program import Program
from runner.settings import SettingError, read_settings
from tests.runner.servers import begin_call, processes_of
from tests.support.certificates import AUTHORITY
from tests.support.hosted.runner import TOKEN, Runner
from tests.support.loopback import eventually
from tests.support.node import HUBCTL, hubctl, web


def test_only_the_health_check_needs_no_token(runner):
    paths = [api.STATUS_PATH, api.RESOLVE_PATH, api.LATEST_PATH, api.LEASE_PATH, api.MCP_PATH, "/other"]

    for given in (None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", "Bearer é"):
        replies = [
            runner.request(how, path, headers={"Authorization": given}) for how in ("GET", "POST") for path in paths
        ]
        assert {reply.status_code for reply in replies} == {401}
    assert web().get(f"{runner.url}/healthz").text == "ok\n"


def test_a_bad_request_is_refused_and_nothing_of_it_is_repeated_or_logged(runner):
    key = {api.KEY_HEADER: "k"}
    with socket.create_connection(("127.0.0.1", runner.port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\na-private-value\r\n\r\n")
        assert b" 400 " in connection.recv(100)

    wrong = runner.request("POST", api.LEASE_PATH, {"program": {"registry": "a-private-value"}}, key)
    refused = runner.request("POST", api.LATEST_PATH, api.Wanted(Program("npm", "not-published")))

    assert (wrong.status_code, "a-private-value" in wrong.text + runner.log) == (400, False)
    assert runner.request("POST", api.MCP_PATH, {}).status_code == 400
    assert runner.request("POST", api.MCP_PATH, b" " * (18 * 2**20), key).status_code == 413
    assert (refused.status_code, "not-published" in refused.json()["details"][0]["message"]) == (422, True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HUB_RUNNER_TOKEN", ""),
        ("HUB_RUNNER_TOKEN", "0123456789abcde"),
        ("HUB_RUNNER_TOKEN", "ab" * 32),
        ("HUB_RUNNER_MAX_RUNNING", "0"),
        ("HUB_RUNNER_IDLE_SECONDS", "5m"),
        ("HUB_EGRESS_ALLOW", "https://db.example"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(SettingError, match=f"^{name} must"):
        read_settings({"HUB_RUNNER_TOKEN": TOKEN, name: value})


def test_it_refuses_to_listen_off_loopback_without_tls():
    refused = hubctl("runner", "--host", "0.0.0.0", HUB_RUNNER_TOKEN=TOKEN)

    assert (refused.returncode, "off loopback it needs TLS" in refused.stderr) == (1, True)


@pytest.mark.slow
def test_it_serves_tls_with_the_token_of_an_env_file(tmp_path):
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "runner.pem")
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / ".env").write_text(f"HUB_RUNNER_TOKEN={TOKEN}\nHUB_RUNNER_MAX_RUNNING=7\n")
    under = ["env", "-C", str(tmp_path), "-u", "HUB_RUNNER_TOKEN"]

    with Runner("--tls-cert", "runner.pem", under=under) as runner:
        assert runner.request("GET", api.STATUS_PATH, verify=str(tmp_path / "ca.pem")).json()["max_running"] == 7


@pytest.mark.slow
def test_without_a_sandbox_it_says_so_and_runs_nothing(launch, runner, tmp_path):
    launch()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)

    with Runner(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}") as without:
        lease = launch(on=without, wait=False)
        eventually(lambda: lease.has_ended)

        problem = without.request("GET", api.STATUS_PATH).json()["sandbox_problem"]
        assert [(event.fault, event.text) for event in lease.events] == [("no_sandbox", problem)]
        assert without.entries[-1]["message"] == f"No hosted server can run here. {problem}"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_no_process_outlives_the_runner(launch, how):
    with Runner() as runner:
        lease = launch("setInterval(() => {}, 1000)", on=runner)
        client = lease.client()
        with client.stream(), begin_call(client):
            getattr(runner.process, how)()

            assert runner.process.wait(60) == (0 if how == "terminate" else -9)
            eventually(lambda: processes_of(lease) == 0 and lease.has_ended)
        assert runner.errors == []


def test_the_hubs_own_runner_serves_the_socket_it_is_given_until_its_parent_goes(tmp_path):
    environment = {"PATH": os.environ["PATH"], "HUB_RUNNER_TOKEN": TOKEN, "HUB_RUNNER_CACHE_DIR": str(tmp_path)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command, url = [sys.executable, "-m", "runner", "--fd", str(listener.fileno())], "http://%s:%d/healthz"
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]) as process:
            assert web().get(url % listener.getsockname(), timeout=60).ok
            process.stdin.close()

            assert process.wait(60) == 0


def test_hubctl_loads_nothing_of_the_runner_for_another_command():
    listed = subprocess.run([sys.executable, "-X", "importtime", HUBCTL, "--help"], capture_output=True, text=True)

    assert "runner" in listed.stdout
    assert "aiohttp" not in listed.stderr and "runner.settings" not in listed.stderr
