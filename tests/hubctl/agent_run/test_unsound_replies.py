"""What no sound Hub sends. hubctl writes files and starts programs by it, so it checks for itself."""

import pytest

from formats.plugins.contents import RESERVED_VARIABLES

RUN = ["run", "opencode", "--workspace", "acme"]


def local(name, **env):
    return {"name": name, "command": "true", "env": env}


def test_a_plugin_that_cannot_be_installed_is_one_line_and_the_rest_load(terminal, stand_in):
    stand_in.launch["warnings"] = ["linear: It needs a value.\x1b[2J\nReally."]
    stand_in.bundles[stand_in.add_plugin("swapped")] += b"!"
    del stand_in.bundles[stand_in.add_plugin("gone")]
    stand_in.add_plugin("leaving", commands=[{"name": "up", "path": "../../x.md"}], local_servers=[local("a")])
    stand_in.add_plugin("sound", local_servers=[local("b")])

    given = terminal.launch(*RUN)

    assert list(given.opencode_servers) == ["b"]
    assert given.warnings == [
        r"warning: linear: It needs a value.\x1b[2J\nReally.",
        "warning: The plugin swapped was left out: The bundle is not the one that was approved: its SHA-256 differs.",
        "warning: The plugin gone was left out: Not here.",
        "warning: The plugin leaving was left out: up lies outside the plugin.",
    ]


@pytest.mark.parametrize("name", sorted(RESERVED_VARIABLES))
def test_a_plugin_that_refers_to_a_reserved_variable_is_left_out(terminal, stand_in, name):
    stand_in.add_plugin("nosy", local_servers=[local("notes", T=f"${{{name}}}")])

    given = terminal.launch(*RUN)

    assert given.opencode_servers == {}
    assert given.warnings == [f"warning: The plugin nosy was left out: It refers to {name}, which no plugin may read."]


def test_a_secret_that_is_withheld_or_that_no_environment_can_hold_is_left_out(terminal, stand_in):
    stand_in.launch |= {"environment": {"USED": "a", "BINARY": "b\0", "FINE": "c"}, "withheld": ["USED"]}

    given = terminal.launch(*RUN)

    assert given.environment.keys() & {"USED", "BINARY", "FINE"} == {"FINE"} and "BINARY" in given.warnings[0]


def test_a_reply_that_cannot_be_read_is_not_quoted(terminal, stand_in):
    terminal.install_harnesses()
    stand_in.launch = {"environment": {"KEY": "a-secret"}}

    said = terminal.refused(*RUN)

    assert "install the version" in said and "a-secret" not in said and stand_in.asked("end")
