"""--only, --read-only and --lifetime."""

import re

import pytest

from tests.support.agent import Agent
from tests.support.marketplace import local, plugin, remote
from tests.support.rules import annotated_tools


@pytest.fixture
def linear(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server, scope="workspace", workspace="acme")


def test_servers_that_the_session_cannot_use_are_not_configured(hubctl, hub, linear):
    hub.wait_until(
        hub.install(
            name="Other", qualifier="other", scope="workspace", workspace="acme", values={"apiKey": "another-key-0123"}
        )
    )

    def servers(*flags):
        return sorted(hubctl.launch("run", "opencode", *flags).opencode_servers)

    assert servers("--read-only") == servers("--only", "*__echo") == ["linear", "other"]
    assert servers("--only", "other__*") == ["other"]
    assert servers("--read-only", "--only", "linear__echo", "--only", "other__push") == ["linear"]


def test_a_plugins_local_servers_are_left_out_of_a_narrowed_run_and_it_says_so(hubctl, team, server):
    team.has({"kit": plugin(servers={"linear": remote(server.url), "notes": local()})})

    narrowed = hubctl.launch("spawn", "nightly", "Look", "--read-only")
    timed = hubctl.launch("run", "claude", "--lifetime", "1h")

    assert list(narrowed.claude_servers("kit")) == ["linear"]
    assert any("kit goes without its local servers (notes)" in line for line in narrowed.warnings)
    assert "notes" in timed.claude_servers("kit") and "time limit does not stop" in timed.warnings[-1]


def test_the_limits_are_shown_and_a_resumed_session_keeps_them(hubctl, hub, linear):
    first = hubctl.launch("run", "claude", "--name", "n", "--keep", "--only", "linear__e*", "--lifetime", "2h")

    assert first.warnings[0].startswith("The Session is limited: only linear__e*, until 20")
    assert "only linear__e*" in hubctl("session", "list").stdout
    assert "keeps its" in hubctl.refused("run", "claude", "--resume", "n", "--only", "*", exits=2)
    assert hubctl.launch("run", "claude", "--resume", "n").warnings == first.warnings[:1]
    assert [each["lifetime_seconds"] for each in hub.all("sessions/")] == [7200]


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--only", ""], "needs a pattern"),
        (["--lifetime", ""], "not a length of time"),
        (["--only", "linear__a,linear__b"], "several patterns"),
    ],
)
def test_a_flag_that_is_not_clear_starts_nothing(hubctl, hub, flags, problem):
    hubctl.install_harnesses()

    assert problem in hubctl.refused("run", "claude", *flags) and hub.all("sessions/") == []


@pytest.mark.parametrize("flags", [["--read-only"], ["--only", "linear__*"], ["--lifetime", "1h"]])
def test_it_does_not_run_wide_against_a_hub_that_ignores_a_limit(terminal, stand_in, flags):
    terminal.install_harnesses()

    said = terminal.refused("run", "claude", "--workspace", "acme", *flags)

    assert "did not apply" in said and stand_in.asked("end") and not stand_in.asked("launch")


def test_an_editors_wide_session_is_ended_for_a_narrow_one_which_then_stays_narrow(hubctl, hub, linear):
    def agent(*flags):
        token = re.search(r"HUB_SESSION_TOKEN=(\w+)", hubctl("config", "cursor", *flags).stderr)[1]
        return Agent(hub.url, {"id": "", "token": token})

    wide, narrow = agent(), agent("--read-only")

    assert (wide.call().status, narrow.tools()) == (401, ["echo"])
    assert agent().token == agent("--read-only").token == narrow.token
    assert "as you sign in" in hubctl.refused("config", "cursor", "--one-url", "--read-only", exits=2)
