import os

import pytest

from tests.hubctl.stand_in import API_TOKEN, StandInHub
from tests.hubctl.terminal import Terminal
from tests.support.team import Team


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    """A new HOME, a folder to work in, and a PATH with only git and what a test puts there."""
    made = Terminal(tmp_path)
    for name in list(os.environ):
        if not name.startswith(("PYTEST", "DJANGO")):
            monkeypatch.delenv(name)
    for name, value in made.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def hubctl(terminal, hub, monkeypatch):
    """The terminal of the Hub's operator."""
    monkeypatch.setenv("HUB_URL", hub.url)
    monkeypatch.setenv("HUB_TOKEN", hub.token)
    return terminal


@pytest.fixture
def team(hub, server, closing):
    hub.approve(server.origin, release=["*"])
    return closing(Team(hub))


@pytest.fixture
def at_a_keyboard(monkeypatch):
    monkeypatch.setattr("hubctl.terminal.prompts.is_interactive", lambda: True)


@pytest.fixture
def stand_in(terminal, closing, monkeypatch):
    made = closing(StandInHub())
    monkeypatch.setenv("HUB_URL", made.origin)
    monkeypatch.setenv("HUB_TOKEN", API_TOKEN)
    return made
