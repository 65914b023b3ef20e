"""A hosted server with personal keys: no member's process, output or failure reaches another."""

from installations.models import Installation, OutputLine
from tests.installations.credentials.test_personal_keys import enter
from tests.installations.hosted.support import KEY, VALUE, marker, processes_with, run, starter
from tests.support.hosted.hub import PROBE_ID, approve_hosted, hosted_draft, set_up_hosted
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually
from tests.support.visitor import Visitor

pytestmark = needs_sandbox

PERSONAL = {"accounts": "personal"}


def test_each_member_has_their_own_process_output_and_failures(hub):
    code, mark = 'if (process.env.API_KEY.length < 12) { console.error("no way in"); process.exit(3); }', marker()
    installation = set_up_hosted(hub, {"key": VALUE}, PERSONAL, secrets=[KEY], args=[mark], **starter(code))
    ada, bob, path = hub.person("ada"), hub.person("bob"), installation["path"] + "output/"
    agent = ada.start_session()
    assert run(agent, "1").error == "needs_value"

    enter(ada, installation, key="Zx9-adas-own-key")
    enter(bob, installation, "unreachable", key="a-wrong-key")
    reply = run(agent, 'console.error("hers", process.env.API_KEY); return process.env.API_KEY.length')

    assert reply.said == "16" and ada.get(installation["path"])["state"] == "ready"
    assert [each["text"] for each in eventually(lambda: ada.get(path)["lines"])] == ["hers [masked]"]
    assert "no way in" in str(bob.get(path)) and "hers" not in str(bob.get(path)) and hub.get(path)["lines"] == []
    assert "hers [masked]" in Visitor(ada).open(f"/mcp/{installation['path']}").words
    for page in (f"/mcp/{installation['path']}", f"/admin/installations/installation/{installation['id']}/change/"):
        assert not [each for each in ("hers [", "no way in") if each in Visitor(hub).open(page).words]
    assert Installation.objects.get().check_code == "" and processes_with(mark)

    hub.delete(installation["path"] + "member-values/ada/")
    eventually(lambda: not processes_with(mark))
    assert not OutputLine.objects.filter(member=ada.user).exists()


def test_taking_a_host_away_seals_each_members_value_again(hub):
    installation = set_up_hosted(hub, {"key": VALUE}, PERSONAL, secrets=[KEY], hosts=["a.invalid", "b.invalid"])
    enter(ada := hub.person("ada"), installation, key="Zx9-adas-own-key")

    hub.confirm(hosted_draft(hub, PROBE_ID, secrets=[KEY], hosts=["a.invalid"]))
    approve_hosted(hub, hub.get(f"servers/{PROBE_ID}/"))

    lengths = [run(each.start_session(), "return process.env.API_KEY.length").said for each in (hub, ada)]
    assert lengths == [str(len(VALUE)), "16"]
