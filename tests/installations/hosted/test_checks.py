"""The Hub's own listing of a hosted server's tools, and what it says when that fails."""

import pytest

from installations.health.checks import run_check
from installations.health.probe import MAX_BYTES_IN_PROCESS
from tests.installations.hosted.support import KEY, VALUE, marker, processes_with, starter
from tests.support.certificates import AUTHORITY
from tests.support.hosted.hub import add_hosted, approve_hosted, set_up_hosted
from tests.support.hosted.registry import PROBE_JS, shared_registry
from tests.support.hosted.runner import Lease, Runner, run_request
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.loopback import eventually

pytestmark = needs_sandbox

NEVER_ANSWERS = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50000)"
DIES_LISTING = """process.stdin.on("data", (text) => {
  if (!text.includes("tools/list")) return;
  console.log('{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"bye"}}');
  console.error("a private word", process.env.API_KEY);
  process.exit(3);
})"""


def installed(hub, **fields):
    server = add_hosted(hub, secrets=[KEY], **fields)
    hub.endpoint = f"endpoints/{approve_hosted(hub, server)['id']}/"
    return hub.install(server=server["id"], name="Probe", values={"key": VALUE})


def use_runner(settings, runner):
    """For checks that this process makes itself."""
    settings.HUB_RUNNER_URL, settings.HUB_RUNNER_TOKEN = runner.settings.values()


def test_a_check_pins_the_tools_with_two_starts_and_leaves_no_process(hub):
    installation = set_up_hosted(hub, args=[mark := marker()], **starter("console.error('started')"))

    assert sorted(tool["name"] for tool in hub.all(installation["path"] + "tools/")) == ["echo", "run"]
    assert [line["text"] for line in hub.get(installation["path"] + "output/")["lines"]] == ["started"] * 2
    eventually(lambda: not processes_with(mark))


@pytest.mark.parametrize(
    "code",
    ["console.error('a private word', process.env.API_KEY); process.exit(3)", DIES_LISTING.replace("\n", " ")],
    ids=["at its start", "while it lists"],
)
def test_everyone_learns_how_a_server_exited_and_only_maintainers_what_it_wrote(hub, code):
    installation, member = installed(hub, **starter(code)), hub.person("mia")

    [problem] = member.wait_until(installation, "unreachable")["problems"]

    assert "exited with status 3" in problem and problem.startswith("hub:probe (build ")
    assert not [each for each in ("private word", "URL", "127.0.0.1", "hosted:") if each in problem]
    lines = [(line["kind"], line["text"]) for line in hub.get(installation["path"] + "output/")["lines"]]
    assert lines[-2:] == [("stderr", "a private word [masked]"), ("exited", "It exited with status 3.")]
    assert not hub.has_written(VALUE)


@pytest.mark.parametrize("change", ["withdrawn", "cleared", "removed"])
def test_a_check_under_way_is_stopped_by_a_change(hub, change):
    installation = installed(hub, args=[mark := marker()], **starter(NEVER_ANSWERS))
    eventually(lambda: processes_with(mark))

    if change == "cleared":
        hub.patch(installation["path"], {"values": {"key": None}})
    else:
        hub.delete(hub.endpoint if change == "withdrawn" else installation["path"])

    eventually(lambda: not processes_with(mark))


@pytest.mark.slow
def test_an_attached_runner_is_used_over_tls_and_each_failure_of_it_is_named(hub, settings, closing, tmp_path):
    installation = set_up_hosted(hub, args=[mark := marker()])
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "runner.pem")
    runner = closing(Runner("--tls-cert", str(pem)))

    def failure(**changed):
        use_runner(settings, runner)
        for name, value in changed.items():
            setattr(settings, name, value)
        denial = run_check(installation["id"])
        assert denial is None or (denial.code == "unreachable" and str(runner.port) not in denial.sentence)
        return denial and denial.sentence

    trusted = settings.HUB_CA_BUNDLE
    assert failure() is None
    assert "refused the Hub's token" in failure(HUB_RUNNER_TOKEN="w" * 32)
    assert "answered HTTP 404" in failure(HUB_RUNNER_URL=f"{runner.url}/elsewhere")
    assert "its certificate is not trusted" in failure(HUB_CA_BUNDLE="")
    assert "This process has no runner" in failure(HUB_RUNNER_URL="")
    runner.kill()
    assert "it refused the connection" in failure(HUB_CA_BUNDLE=trusted)
    assert "`hubctl runner`" in hub.get(installation["path"])["problems"][0]
    assert not processes_with(mark)


@pytest.mark.slow
def test_a_full_runner_does_not_make_a_working_installation_look_broken(hub, settings, closing):
    installation = set_up_hosted(hub)
    use_runner(settings, runner := closing(Runner(HUB_RUNNER_MAX_RUNNING="1")))

    with Lease(runner) as lease, lease.client().stream(run_request("""await server.ask("roots/list")""")):
        denial = run_check(installation["id"])

    assert denial.code == "rate_limited" and "HUB_RUNNER_MAX_RUNNING" in denial.sentence
    assert hub.get(installation["path"])["state"] == "ready"


@pytest.mark.slow
def test_without_a_sandbox_the_check_and_the_status_page_say_what_to_do(hub, settings, closing, tmp_path, client):
    installation = set_up_hosted(hub)
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    tmp_path.chmod(0o755)
    use_runner(settings, closing(Runner(PATH=f"{tmp_path}:/usr/bin:/bin")))
    client.force_login(hub.person("mia").user)

    run_check(installation["id"])

    advice = "attach a runner on another machine with HUB_RUNNER_URL"
    assert advice in hub.wait_until(installation, "unreachable")["problems"][0]
    assert advice in eventually(lambda: "sandbox works" not in (page := client.get("/mcp/runner/").text) and page)


@pytest.mark.slow
def test_a_long_list_is_read_in_a_child_under_the_same_lease(hub):
    code = PROBE_JS.replace("({ name, inputSchema", '({ name, description: "word ".repeat(60000), inputSchema')
    shared_registry().publish_npm("wordy", files={"index.js": code})

    installation = set_up_hosted(hub, package="wordy")

    assert sum(len(tool["definition"]) for tool in hub.all(installation["path"] + "tools/")) > MAX_BYTES_IN_PROCESS
