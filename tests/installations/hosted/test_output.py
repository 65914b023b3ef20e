"""A hosted server's recent stderr and refused names: what is stored, and who sees it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from formats.hosted.runner_api import Event
from installations.hosted.output import MAX_LINES, MAX_REFUSED_NAMES, delete_old_output, store_events
from installations.models import Installation, OutputLine
from installations.permits import permit_for
from policy.identity.workload_tokens import Caller
from tests.hubctl.conftest import hubctl, terminal  # noqa: F401
from tests.installations.hosted.support import KEY, VALUE, run
from tests.installations.hosted.test_masking import PEM
from tests.support.hosted.hub import set_up_hosted
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually
from tests.support.visitor import Visitor

pytestmark = needs_sandbox


def test_maintainers_see_what_a_session_wrote_and_was_refused_and_members_do_not(hub, request):
    installation = set_up_hosted(hub, {"key": VALUE}, secrets=[KEY])
    path, page = installation["path"] + "output/", f"{hub.url}/mcp/installations/{installation['id']}/"
    maintainer, member = hub.person("max", maintainer=True), hub.person("mia")

    # The sandbox answers these look-ups itself, and passes none on.
    code = """console.error("\\x1b[1m<b>oops</b>", process.env.API_KEY);
    for (const name of ["wanted.invalid", `${process.env.API_KEY}.invalid`])
      await require("dns").promises.lookup(name).catch(() => {});"""
    assert run(hub.start_session(), code).error is None

    output = eventually(lambda: len((now := maintainer.get(path))["refused"]) == 2 and now["lines"] and now)
    assert [line["text"] for line in output["lines"]] == ["<b>oops</b> [masked]"]
    refused = {each["name"]: each["host"] for each in output["refused"]}
    assert refused == {"wanted.invalid": "wanted.invalid:443", "[masked].invalid": ""}
    shown = maintainer.browser().get(page).text
    assert "&lt;b&gt;oops&lt;/b&gt; [masked]" in shown and shown.count("Ask for it") == 1
    assert "/mcp/servers/hub:probe/upgrade/?host=wanted.invalid%3A443" in shown
    in_admin = Visitor(hub).open(f"/admin/installations/installation/{installation['id']}/change/").words
    assert "<b>oops</b> [masked]" in in_admin and "wanted.invalid" in in_admin
    trial = Visitor(maintainer).open(f"/mcp/installations/{installation['id']}/try/?tool=run")
    trial.press("Call the tool", arguments='{"code": "throw 1"}').follow("the hosts that it was refused")
    assert "Ask for it" in trial.words
    assert "Only a maintainer" in member.refused("GET", path, status=403)
    assert not [each for each in ("oops", "wanted.invalid") if each in member.browser().get(page).text]
    assert not hub.has_written(VALUE) and not hub.has_written(VALUE.lower())
    # Only now, since the fixture takes `grep` off the PATH.
    printed = request.getfixturevalue("hubctl")("installation", "output", "probe").stdout
    assert "stderr: <b>oops</b> [masked]" in printed and "refused: wanted.invalid" in printed


def test_a_host_that_listing_would_not_open_is_explained_and_cannot_be_asked_for(hub, settings):
    installation = set_up_hosted(hub, hosts=["listed.invalid:5432"])
    settings.HUB_RUNNER_URL, row = hub.url, Installation.objects.get()
    permit = permit_for(row, row.server.revision, Caller(row.workspace_id, "acme"))
    own = "localhost:" + hub.url.rpartition(":")[2]

    store_events(permit, [Event("refused", name) for name in ("listed.invalid:5432", own, "listed.invalid:5433")])

    listed, hubs, other = hub.get(installation["path"] + "output/")["refused"]
    assert [each["host"] for each in (listed, hubs, other)] == ["", "", "listed.invalid:5433"]
    assert "It is listed, but" in listed["note"] and "It is the Hub's" in hubs["note"]


@pytest.mark.both_databases
def test_output_is_bounded_and_goes_with_age_or_with_its_installation(hub, settings):
    installation = set_up_hosted(hub)
    settings.HUB_RUNNER_URL, row = hub.url, Installation.objects.get()
    permit = permit_for(row, row.server.revision, Caller(row.workspace_id, "acme"))
    names = [Event("refused", f"host-{number}.invalid") for number in range(MAX_REFUSED_NAMES + 5)]

    for batch in "ab":
        lines = "\n".join(f"{batch}\0{number}" for number in range(MAX_LINES - 1))
        store_events(permit, [Event("heartbeat"), Event("stderr", lines), *names])

    output = hub.get(installation["path"] + "output/")
    assert [line["text"] for line in output["lines"][:2]] == [f"a\\x00{MAX_LINES - 2}", "b\\x000"]
    assert OutputLine.objects.count() == MAX_LINES + MAX_REFUSED_NAMES
    OutputLine.objects.filter(kind="refused").update(at=timezone.now() - timedelta(days=8))
    delete_old_output()
    assert OutputLine.objects.count() == MAX_LINES
    hub.delete(installation["path"])
    store_events(permit, names)
    assert not OutputLine.objects.exists()


def test_a_key_file_reaches_the_server_whole_and_comes_back_masked(hub, hubctl):  # noqa: F811
    installation, value = set_up_hosted(hub, {"key": VALUE}, secrets=[KEY]), f"Zoë\n{PEM}"
    hubctl("installation", "set-values", "probe", stdin=value)
    hub.wait_until(installation)

    code = """const key = process.env.API_KEY;
    console.error(key);
    return [key, key.split("\\n")[2], Buffer.from(key).toString("hex")]"""
    reply = run(hub.start_session(), code)

    assert reply.said == f'["[masked]\\n","[masked]","{value.encode().hex()}"]'
    lines = eventually(lambda: hub.get(installation["path"] + "output/")["lines"])
    assert {line["text"] for line in lines} <= {"[masked]", "[hidden]"}


def test_what_only_a_remote_server_can_have_is_refused(hub):
    path = set_up_hosted(hub, {"key": "plain words"}, secrets=[KEY])["path"]
    asked = {"server": "hub:probe", "scope": "workspace", "workspace": "acme", "beside": True}

    assert hub.get(path)["masked"] == {"key": True}
    assert "always masked" in hub.refused("PATCH", path, {"values": {"key": "other"}, "masked": {"key": False}})
    assert "sent no headers" in hub.refused("PATCH", path, {"headers": {"X-Team": "web"}})
    assert "sent no headers" in hub.person("mia").refused("POST", "setups/", asked | {"headers": {"X-Team": "web"}})
    assert "uses no OAuth" in hub.refused("PUT", "servers/hub:probe/oauth-override/", {"omit_resource": True})
    assert "OAuth" in hub.refused("POST", path + "connect/")
    assert "at most 8000" in hub.refused("PATCH", path, {"values": {"key": "k" * 8001}})
    assert "than the Hub can mask" in hub.refused("PATCH", path, {"values": {"key": "key=" * 2000}})
    assert hub.refused("PATCH", path, {"values": {"key": "a\0b"}})
