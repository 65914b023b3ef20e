"""`hubctl server add`, `show` and `upgrade`, for a hosted server."""

import pytest

from tests.support.hosted.registry import shared_registry
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hosted.unbuilt import TOKEN, made_up_draft


@needs_sandbox
@pytest.mark.slow
def test_a_package_is_added_shown_and_upgraded_to_its_newest_version(sandbox, hubctl):
    shared_registry().publish_pypi("typed-in", "1.0")
    options = ["--arg=--dsn={dsn}", "--secret", "dsn,TOKEN", "--env", "TZ=UTC", "--host", "db.internal:5432"]

    added = hubctl("server", "add", "pypi:typed-in==1.0", *options, "-y")

    assert added.stdout == "Added hub:typed-in 1.0.\n" and "shows in ps" in added.stderr
    assert "pypi:typed-in" in hubctl("server", "list").stdout
    assert "is up to date" in hubctl("server", "upgrade", "hub:typed-in").stdout

    shared_registry().publish_pypi("typed-in", "1.1", requires=["probe-part"])
    said = hubctl("server", "upgrade", "hub:typed-in", "-y")
    shown = hubctl("server", "show", "hub:typed-in", "--dependencies").stdout

    assert "new_version" in said.stderr and said.stdout == "Upgraded hub:typed-in to 1.1.\n"
    assert all(
        each in shown for each in ["typed-in --dsn={dsn}", "TZ=UTC", "in TOKEN", "db.internal:5432", "probe-part"]
    )


def test_an_edit_adds_and_drops_and_never_sends_a_secrets_value(hubctl, hub):
    hub.confirm(made_up_draft(hub, secrets=[TOKEN], hosts=["a.example"]))
    upgrade = ["server", "upgrade", "hub:probe", "-y"]

    hosted = hubctl.json(*upgrade, "--host", "b.example", "--drop", "A.example", "--drop", "PROBE_TOKEN")["hosted"]

    assert (hosted["hosts"], hosted["secrets"]) == (["b.example:443"], [])
    assert "only a name" in hubctl.refused(*upgrade, "--secret", "TOKEN=hunter2")
    assert "no such host" in hubctl.refused(*upgrade, "--drop", "c.example")
